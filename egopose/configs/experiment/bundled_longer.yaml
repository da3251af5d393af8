# @package _global_
# The second run of the bundled weights. Give the result of experiment=bundled as recipes.pose.start=DIR.
defaults:
  - bundled

seed: 1

recipes:
  pose:
    start: ${required:}
    image_side: null
    steps: 7500
    batch_size: 64
    optimizer: {lr: 1.8e-3, schedule: cosine}
    loss: {scene_edges: 5}
  finetune:
    steps: 0
