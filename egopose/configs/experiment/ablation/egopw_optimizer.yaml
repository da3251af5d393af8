# @package _global_
# EgoPW+Optimizer: a network without voxels, refined at test time against the estimated scene.
model:
  scene_input: inpainted
  parts:
    pose:
      network: distance_pose
      # oc.create replaces the model's settings, where a plain mapping would be merged into them.
      settings: "${oc.create:{heatmap:${model.parts.heatmap.settings},refinement_steps:50}}"
recipes:
  pose:
    optimizer: {lr: 1e-3}
    loss: &loss {joints: 1, volume: 0, heatmap: 0.05}
    scene_from: labels  # training does not look at the scene, so it need not be predicted
  finetune:
    loss: *loss
    scene_from: labels
