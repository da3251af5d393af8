# @package _global_
# Fine-tuning a trained realtime model. `egopose adapt` adds the data and the weights to start from.
defaults:
  - override /stage: pose
  - override /model: realtime

recipes:
  pose:
    steps: 1500
    optimizer: {lr: 6e-4}
    mix: {synthetic: 63, empty_rooms: 1}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-empty-rooms-small
    options: {render: true, frames: 400, seed: 2, height: 192, wearer: false}
