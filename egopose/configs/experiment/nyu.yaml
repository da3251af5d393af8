# @package _global_
# Hu et al.'s training on NYU-Depth V2, from which the paper's depth stage starts.
defaults:
  - override /stage: depth
  - override /model: paper
  - override /data: nyu

model:
  fit: whole
  parts:
    depth: {image_size: [304, 228]}

recipes:
  depth:
    imagenet: true
    steps: 126720  # 20 epochs of 50,688 pairs
    batch_size: 8
    optimizer: {schedule: step}
    augment: {mirror: true, rotation: 5, colour: 0.4}
