# @package _global_
# xR-egopose+Depth: a heatmap auto-encoder, with the inpainted depth as a further input.
model:
  scene_input: inpainted
  parts:
    pose:
      network: autoencoder_pose
      # oc.create replaces the model's settings, where a plain mapping would be merged into them.
      settings: "${oc.create:{heatmap:${model.parts.heatmap.settings}}}"
recipes:
  pose:
    optimizer: {lr: 1e-3}
    loss: &loss {joints: 1, volume: 0, heatmap: 0.01}
  finetune:
    loss: *loss
