# @package _global_
# The eighth run of the bundled weights, for one GPU and 16 cores. Give the second average as
# recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - realtime_gpu

seed: 8
trainer: {cuda_graphs: false, prefetch: 8, validations: 8, validation_frames: 960}

data:
  root: ${data_root}/synthetic-gpu
  options: {frames: 4800, fps: 2, sequence_frames: 6, vary_motions: false}

sources:
  empty_rooms:
    root: ${data_root}/synthetic-gpu-empty-rooms
    options: {sequence_frames: 6}

recipes:
  pose:
    steps: 12000
    minutes: 14.5
    batch_size: 384
    pool: {frames: 90000}
    augment: {patches: 0.4, detail: 0}
    optimizer: {lr: 2e-3}
