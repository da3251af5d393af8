# @package _global_
# The fifth run of the bundled weights, which magnifies the middle of the view. Give the result of
# experiment=bundled_deeper as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - bundled_endless
  - override /model: realtime

data:
  root: ${data_root}/synthetic-foveated
  options: {seed: 5, height: 256}

trainer: {validations: 10}

recipes:
  pose:
    steps: 4600
    minutes: 125
    pool: {frames: 16000, reuse: 7}
    loss: {scene: 4, scene_edges: 5}
    optimizer:
      lr: 1.4e-3
      weight_decay: 0.03
      lr_by_prefix:  # the first layers cost the most, and need no change
        pose/graph/pyramid/encoder/trunk/blocks/1: 0
