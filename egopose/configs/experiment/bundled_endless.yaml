# @package _global_
# The third run of the bundled weights, on frames straight from the renderer. Give the result of
# experiment=bundled_longer as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime_light

data:
  root: ${data_root}/synthetic-endless
  options:
    {endless: true, frames: 2400, seed: 1, motions: "${required:}", height: 208, fps: 2, sequence_frames: 6, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-endless-empty-rooms
    options: {render: true, endless: true, frames: 60, seed: 2, height: 208, sequence_frames: 6, wearer: false}

trainer: {validations: 8, validation_frames: 480}

recipes:
  pose:
    start: ${required:}
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 3600
    batch_size: 64
    pool: {frames: 20000, reuse: 6}
    optimizer:
      lr: 1e-3
      weight_decay: 0.05
      lr_by_prefix:  # as in the first legs
        pose/graph/pyramid/encoder/trunk/conv_stem: 0
        pose/graph/pyramid/encoder/trunk/bn1: 0
        pose/graph/pyramid/encoder/trunk/blocks/0: 0
