# The baseline that ignores the image.
name: mean_pose
scene_input: none
fit: lens
parts:
  pose: {network: mean_pose, image_size: [32, 32], scene_side: 8}
