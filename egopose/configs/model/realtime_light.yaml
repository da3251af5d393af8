# @package _global_
# `realtime` without its second pass. Its weights can start a `realtime` run, which adds the missing layers.
defaults:
  - realtime

model:
  name: realtime_light
  fovea: null
  parts:
    pose:
      settings: {second_pass: false, blocks: [2, 2]}

recipes:
  pose:
    loss: &loss {lengths: 0, overlap: 0, body_depth: 0}
  finetune:
    loss: *loss
