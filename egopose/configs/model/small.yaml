# The paper's stages, narrow enough for a laptop's CPU.
name: small
scene_input: inpainted
fit: lens
parts:
  segmentation:
    network: hrnet
    image_size: [128, 128]
    settings: {backbone: hrnet_w18_small, classes: 2, norm_momentum: 0.1}
  depth:
    network: hu_depth
    image_size: [128, 128]
    settings:
      backbone: mobilenetv4_conv_small.e2400_r224_in1k
      decoder_widths: [96, 64, 32, 16, 16]
      fusion_width: 4
      fusion_inputs: 8
      kernel: 3
      align_corners: false
  direct_depth: ${.depth}
  inpainting:
    network: unet
    settings: {side: 64, widths: [16, 32, 48, 64, 64], takes_mask: true, residual: true}
  heatmap:
    network: heatmap
    image_size: [128, 128]
    settings: {backbone: mobilenetv4_conv_small.e2400_r224_in1k, width: 48, skips: true}
  pose:
    network: voxel_pose
    image_size: ${..heatmap.image_size}
    scene_side: 64
    settings:
      heatmap: ${...heatmap.settings}
      features: 16
      side: 2.4
      resolution: 24
      widths: [16, 32, 48, 64]
      stem_kernel: 1
      light: true
      intersection: true
