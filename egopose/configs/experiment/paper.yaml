# @package _global_
# The data and schedules of SceneEgo's supplement. docs/reproducing.md lists the values that are our choice.
defaults:
  - override /model: paper
  - override /data: sceneego

sources:
  egogta: {name: egogta, root: "${data_root}/egogta", options: {}}
  egopw: {name: egopw, root: "${data_root}/egopw", options: {}}
  egopw_scene:
    name: egopw_scene
    root: ${data_root}/egopw_scene
    options: {egopw_root: "${sources.egopw.root}"}

recipes:
  depth: &depth
    start: ${checkpoints}/pretrained  # on NYU-Depth V2
    mix: {egogta: 1}
    steps: 40000
    batch_size: 16
    augment: {mirror: true, rotation: 5, colour: 0.4}
  direct_depth: *depth
  segmentation:
    start: ${checkpoints}/pretrained  # on LIP
    mix: {egogta: 1}
    steps: 2000
    batch_size: 32
    augment: {mirror: true, rotation: 0, colour: 0}
  inpainting:
    mix: {egogta: 1, egopw_scene: 1}
    steps: 28000
    batch_size: 16
  heatmap:
    mix: {egopw: 1}
    steps: 40000
    batch_size: 32
  pose:
    mix: {egopw_scene: 1}
    steps: 24000
    batch_size: 64
  finetune:
    mix: {sceneego: 1}
    steps: 3000
    batch_size: 64
    optimizer: {lr: 1e-4}
