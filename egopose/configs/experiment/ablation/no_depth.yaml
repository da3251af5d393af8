# @package _global_
# w/o Depth: the scene's volume stays empty.
model:
  scene_input: none
