# @package _global_
# The networks and sizes of Wang et al., CVPR 2023. experiment=paper adds their data and schedules.
model:
  name: paper
  scene_input: inpainted
  fit: lens
  parts:
    segmentation:
      network: hrnet
      image_size: [473, 473]
      settings: {backbone: hrnet_w48, classes: 2, norm_momentum: 0.01}
    depth:
      network: hu_depth
      image_size: [256, 256]
      settings:
        backbone: legacy_senet154
        decoder_widths: [1024, 512, 256, 128, 64]
        fusion_width: 16
        kernel: 5
        align_corners: false
    direct_depth: ${.depth}
    inpainting:
      network: unet
      settings: {side: 256, widths: [64, 128, 256, 512, 512], takes_mask: true}
    heatmap:
      network: heatmap
      image_size: [256, 256]
      settings: {backbone: resnet50, width: 256}
    pose:
      network: voxel_pose
      image_size: ${..heatmap.image_size}
      scene_side: 256
      settings:
        heatmap: ${...heatmap.settings}
        features: 32
        side: 2.4
        resolution: 64
        widths: [32, 64, 128, 128, 128, 128]
        stem_kernel: 7
        intersection: true

# The paper's optimisers. Its depth network starts from NYU-Depth V2, not from ImageNet: see `start`.
recipes:
  depth: &depth
    imagenet: false
    optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-4, schedule: constant, lr_by_prefix: null}
  direct_depth: *depth
  segmentation:
    optimizer:
      name: adadelta
      lr: 1e-6
      weight_decay: 1e-3
      schedule: constant
      lr_by_prefix: {segmentation/encoder/trunk/stage4: 1e-3, segmentation/head: 1e-3}
  inpainting:
    optimizer: {name: adam, lr: 1e-4, weight_decay: 1e-4, schedule: constant, lr_by_prefix: null}
  heatmap:
    optimizer: {name: adam, lr: 1e-3, weight_decay: 0}
    augment: {zoom: [1, 1], shift: 0}
  pose: &pose
    scene_from: labels
    optimizer: {name: adam, lr: 1e-3, weight_decay: 0, schedule: constant, lr_by_prefix: {pose/heatmap: 0}}
    loss: {joints: 0.1, volume: 0.01}
  finetune: *pose
