# @package _global_
# Fine-tuning a trained realtime model. `egopose adapt` adds the data and the weights to start from.
defaults:
  - override /stage: pose
  - override /model: realtime

recipes:
  pose:
    steps: 600
    loss: {body_depth: 0}  # so that `realtime_light` models adapt too
    augment: {detail: 0.3}  # as in the bundled model's last run, on half as many frames
    optimizer:
      lr: 8e-4
      lr_by_prefix:  # as in the bundled model's training
        pose/graph/pyramid/encoder/trunk/conv_stem: 0
        pose/graph/pyramid/encoder/trunk/bn1: 0
        pose/graph/pyramid/encoder/trunk/blocks/0: 0
    mix: {synthetic: 63, empty_rooms: 1}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-empty-rooms-small
    options: {render: true, frames: 400, seed: 2, height: 192, wearer: false}
