# @package _global_
# EgoPW+Depth: that network, with the inpainted depth as a further input.
model:
  scene_input: inpainted
  parts:
    pose:
      network: distance_pose
      # oc.create replaces the model's settings, where a plain mapping would be merged into them.
      settings: "${oc.create:{heatmap:${model.parts.heatmap.settings},encodes_scene:true}}"
recipes:
  pose:
    optimizer: {lr: 1e-3}
    loss: &loss {joints: 1, volume: 0, heatmap: 0.05}
  finetune:
    loss: *loss
