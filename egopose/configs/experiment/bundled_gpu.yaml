# @package _global_
# The eighth run of the bundled weights, for one GPU and 16 cores. Give the second average as
# recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - realtime_gpu

seed: 8
trainer: {compile: false, validations: 8}

recipes:
  pose:
    steps: 12000
    minutes: 14.5
    batch_size: 384
    pool: {frames: 90000}
    augment: {detail: 0}
    optimizer: {lr: 2e-3}
