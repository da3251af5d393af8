# @package _global_
# One small network for mask, scene and pose. The weights that ship with egopose are of this model.
model:
  name: realtime
  scene_input: own
  fit: lens
  lens: sceneego  # whatever the training data's, so that fine-tuning keeps it
  fovea: 30  # the legs are then three quarters larger
  parts:
    pose:
      network: realtime
      image_size: [192, 192]
      evens_exposure: true
      scene_side: 96
      settings:
        backbone: mobilenetv4_conv_small.e2400_r224_in1k
        widths: [96, 64, 48]
        token_width: 128
        second_pass: true
        blocks: [3, 3]
        sees_scene: true

recipes:
  pose: &pose
    steps: 3000
    batch_size: 32
    optimizer:
      name: muon  # after 600 steps, an eighth less error than AdamW
      lr: 3e-3
      weight_decay: 0.03
      lr_by_prefix: null
    loss:
      joints: 0
      volume: 0
      distance: 8
      bones: 4
      lengths: 4
      heatmap: 0.25
      ray: 3
      range: 3
      confidence: 0.3
      mask: 5
      overlap: 2
      body_depth: 2
      scene: 3
      scene_edges: 4
      floor: 1
      penetration: 4
    augment: {rotation: 15, colour: 0.3, texture: 0.7}
    pool: null
    scene_share: 0.25
    height_share: 0.4
    image_side: null
  finetune:
    <<: *pose
    steps: 0
