# @package _global_
# Full: the inpainted, body-free depth.
model:
  scene_input: inpainted
