# @package _global_
# Depth with Body: the depth network's map, as it is.
model:
  scene_input: with_body
