# @package _global_
# The augmentation in EgoBody's supplement: blur of a random direction and length, on half the crops.
defaults:
  - override /stage: interactee

recipes:
  interactee:
    augment: {motion_blur: 0.5}
