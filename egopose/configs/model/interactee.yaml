# EgoBody's baseline: the other person's body, from a crop about them.
name: interactee
scene_input: none
fit: whole
parts:
  interactee:
    network: body_regressor
    image_size: [128, 128]
    settings:
      backbone: mobilenetv4_conv_small.e2400_r224_in1k
      body_model: ${data.options.body_model}
      width: 512
      iterations: 3
