# @package _global_
# The tenth run of the bundled weights, for one GPU and 16 cores. Give the third average as
# recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - realtime_gpu

seed: 10

data:
  root: ${data_root}/synthetic-varied
  options: {seed: 10}

sources:
  empty_rooms:
    root: ${data_root}/synthetic-varied-empty-rooms
    options: {seed: 11}

recipes:
  pose:
    optimizer:
      lr: 2e-3
      lr_by_prefix:
        pose/graph/pyramid/encoder: 1.2e-3
        pose/graph/pyramid/encoder/trunk/blocks/1: 3e-4
