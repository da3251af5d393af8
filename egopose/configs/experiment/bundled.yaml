# @package _global_
# The weights that ship with egopose, on one large GPU. Give the folder of CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime

data:
  root: ${data_root}/synthetic-endless
  options:
    {endless: true, frames: 4800, seed: 1, motions: "???", height: 208, fps: 2, sequence_frames: 6, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-endless-empty-rooms
    options: {render: true, endless: true, frames: 60, seed: 2, height: 208, sequence_frames: 6, wearer: false}

trainer:
  compile: true
  workers: 15
  prefetch: 6  # so that rendering goes on while the network compiles
  validation_frames: 960

recipes:
  pose:
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 13000
    batch_size: 768  # whole sequences of both sources
    pool: {frames: 120000, reuse: 20}
    scene_share: 0.15
    half_weights: true
    optimizer:
      lr: 3e-3
      weight_decay: 0.05
      # The first layers keep what photographs taught them, and the rest of the backbone forgets it slowly.
      lr_by_prefix:
        pose/perception/encoder: 1.5e-3
        pose/perception/encoder/trunk/conv_stem: 0
        pose/perception/encoder/trunk/bn1: 0
        pose/perception/encoder/trunk/blocks/0: 0
        pose/perception/encoder/trunk/blocks/1/0: 0
