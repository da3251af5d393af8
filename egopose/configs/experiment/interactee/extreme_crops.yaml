# @package _global_
# EFT's augmentation (Joo et al., 3DV 2021): some crops show only the upper body, or the head and arms.
defaults:
  - override /stage: interactee

recipes:
  interactee:
    augment: {extreme_crops: 0.3}
