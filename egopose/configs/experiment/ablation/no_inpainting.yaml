# @package _global_
# Depth w/o Inpainting: the depth map with the body cut out.
model:
  scene_input: masked
