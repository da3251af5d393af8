# @package _global_
# The seventh run of the bundled weights, which adds the rare postures. Give the average of the fifth and sixth
# as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - bundled_maps

data:
  root: ${data_root}/synthetic-postures
  options: {seed: 7, rare_postures: true}

recipes:
  pose:
    optimizer: {lr: 7e-4}
