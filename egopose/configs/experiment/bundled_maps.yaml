# @package _global_
# The sixth run of the bundled weights, which gives more weight to the mask and the scene. Give the result of
# experiment=bundled_foveated as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - bundled_foveated

data:
  root: ${data_root}/synthetic-maps
  options: {seed: 6}

trainer: {validations: 6}

recipes:
  pose:
    steps: 2700
    minutes: 95
    loss: {mask: 7, overlap: 4, scene: 7, scene_edges: 7}
    optimizer: {lr: 9e-4}
