# @package _global_
# The realtime model, sized for one 80 GB GPU and 16 cores. Give the CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime

data:
  root: ${data_root}/synthetic-varied
  options:
    endless: true
    frames: 2400
    seed: 1
    motions: ${required:}
    height: 256
    fps: 1
    sequence_frames: 4  # a frame is trained on dozens of times, so few should share a person and a room
    vary_lens: true
    vary_motions: true
    rare_postures: true

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-varied-empty-rooms
    options: {render: true, endless: true, frames: 60, seed: 2, height: 208, sequence_frames: 4, wearer: false}

trainer:
  cuda_graphs: true
  workers: 15
  validations: 20
  checkpoint_minutes: 3

recipes:
  pose:
    mix: {synthetic: 63, empty_rooms: 1}
    steps: 40000
    minutes: 25
    batch_size: 512  # whole sequences of both sources
    pool: {frames: 220000, reuse: null}
    augment: {hue: 0.15, patches: 0.3, detail: 0.6}
    scene_share: 0.2
    loss: {mask: 6, overlap: 3, scene: 6, scene_edges: 6}
    optimizer:
      lr: 2.5e-3
      weight_decay: 0.05
      # The first layers keep what photographs taught them, and the rest of the backbone forgets it slowly.
      lr_by_prefix:
        pose/graph/pyramid/encoder: 1.5e-3
        pose/graph/pyramid/encoder/trunk/conv_stem: 0
        pose/graph/pyramid/encoder/trunk/bn1: 0
        pose/graph/pyramid/encoder/trunk/blocks/0: 0
        pose/graph/pyramid/encoder/trunk/blocks/1: 5e-4
