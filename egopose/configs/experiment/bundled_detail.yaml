# @package _global_
# The ninth run of the bundled weights, which adds the fine detail of real surfaces. Give the result of
# experiment=bundled_gpu as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - bundled_postures

seed: 9

data:
  root: ${data_root}/synthetic-detail
  options: {seed: 9, frames: 1200}

recipes:
  pose:
    minutes: 75
    pool: {reuse: 5}
    augment: {hue: 0.15, patches: 0.25, detail: 0.6}
    scene_share: 0.2
    loss: {mask: 6, overlap: 3, scene: 6, scene_edges: 6}
    optimizer: {lr: 5e-4}
