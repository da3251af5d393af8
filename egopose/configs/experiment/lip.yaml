# @package _global_
# HRNetV2's training on LIP, from which the paper's segmentation stage starts.
defaults:
  - override /stage: segmentation
  - override /model: paper
  - override /data: lip

model:
  fit: whole
  parts:
    segmentation:
      settings: {classes: 20}

recipes:
  segmentation:
    imagenet: true
    steps: 114150  # 150 epochs of 30,462 images
    batch_size: 40
    optimizer: {name: sgd, lr: 7e-3, momentum: 0.9, weight_decay: 5e-4, schedule: poly, lr_by_prefix: null}
    augment: {mirror: true, rotation: 0, zoom: [0.5, 1.6], shift: 0.1, colour: 0}
