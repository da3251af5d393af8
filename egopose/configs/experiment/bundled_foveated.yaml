# @package _global_
# The fifth leg of the bundled weights, which magnifies the middle of the view. Give the result of
# experiment=bundled_deeper as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime

data:
  root: ${data_root}/synthetic-foveated
  options:
    {endless: true, frames: 2400, seed: 5, motions: "${required:}", height: 256, fps: 2, sequence_frames: 6, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-endless-empty-rooms
    options: {render: true, endless: true, frames: 60, seed: 2, height: 208, sequence_frames: 6, wearer: false}

trainer: {validations: 10, validation_frames: 480}

recipes:
  pose:
    start: ${required:}
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 4600
    minutes: 125
    batch_size: 64
    pool: {frames: 16000, reuse: 7}
    loss: {scene: 4, scene_edges: 5}
    optimizer:
      lr: 1.4e-3
      weight_decay: 0.03
      lr_by_prefix:  # the first layers cost the most, and need no change
        pose/graph/pyramid/encoder/trunk/conv_stem: 0
        pose/graph/pyramid/encoder/trunk/bn1: 0
        pose/graph/pyramid/encoder/trunk/blocks/0: 0
        pose/graph/pyramid/encoder/trunk/blocks/1: 0
