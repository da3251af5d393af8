# @package _global_
# The first run of the weights that ship with egopose. Give the folder of CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime_light

data:
  root: ${data_root}/synthetic-large
  options: {frames: 104000, seed: 1, motions: "${required:}", height: 192, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-empty-rooms
    options: {render: true, frames: 2000, seed: 2, height: 192, wearer: false}

recipes:
  # Most samples are seen at half size, which is nearly three times as fast.
  pose:
    mix: {synthetic: 63, empty_rooms: 1}
    image_side: 96
    steps: 8400
    batch_size: 96
    optimizer: &optimizer
      lr: 2.5e-3
      schedule: warm
      weight_decay: 0.05
      # The first three convolutions keep what photographs taught them, and need no gradients.
      lr_by_prefix:
        pose/graph/pyramid/encoder/trunk/conv_stem: 0
        pose/graph/pyramid/encoder/trunk/bn1: 0
        pose/graph/pyramid/encoder/trunk/blocks/0: 0
  finetune:
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 3100
    batch_size: 64
    optimizer: {<<: *optimizer, lr: 2e-3, schedule: cosine}
