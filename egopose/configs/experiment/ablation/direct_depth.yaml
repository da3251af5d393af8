# @package _global_
# Depth w/o Body: one network predicts the body-free depth directly.
model:
  scene_input: direct
