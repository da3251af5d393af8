# @package _global_
# The fourth run of the bundled weights, which adds the second pass. Give the result of experiment=bundled_endless
# as recipes.pose.start=DIR, and the CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime

model: {fovea: null}

data:
  root: ${data_root}/synthetic-deeper
  options:
    {endless: true, frames: 2400, seed: 4, motions: "${required:}", height: 208, fps: 2, sequence_frames: 6, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-endless-empty-rooms
    options: {render: true, endless: true, frames: 60, seed: 2, height: 208, sequence_frames: 6, wearer: false}

trainer: {validations: 10, validation_frames: 240}

recipes:
  pose:
    start: ${required:}
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 4000
    batch_size: 64
    pool: {frames: 16000, reuse: 7}
    loss: {scene: 4, scene_edges: 5}
    optimizer:
      lr: 8e-4
      weight_decay: 0.03
      lr_by_prefix:
        pose/graph/pyramid/encoder: 0  # on a CPU, its gradients would add a third to each step
        pose/graph/pyramid/second_pass: &new 2.5e-3
        pose/graph/body_depth: *new
        pose/graph/lift/2: *new
        pose/graph/refine/2: *new
