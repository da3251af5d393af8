# How each stage trains by default: schedules that end in minutes on two cores.
depth: &depth
  steps: 900
  minutes: null
  batch_size: 16
  optimizer: &adam {name: adam, lr: 2e-3, weight_decay: 0, momentum: 0, schedule: cosine, lr_by_prefix: null}
  loss: {depth: 1, gradient: 1, normal: 1}
  augment: &augment {mirror: true, rotation: 12, zoom: [1, 1], shift: 0, colour: 0.3, hue: 0, patches: 0, texture: 0}
  imagenet: true
  start: null
  pool: null
  mix: null
  tag: ""
direct_depth: *depth
segmentation:
  <<: *depth
  steps: 700
  optimizer: {<<: *adam, lr: 6e-3}
  loss: {mask: 1}
  imagenet: false
inpainting:
  <<: *depth
  steps: 600
  optimizer: {<<: *adam, lr_by_prefix: {depth: 3e-4}}
  loss: {scene: 1, consistency: 1}
  imagenet: false
heatmap:
  <<: *depth
  steps: 2400
  batch_size: 32
  optimizer: &muon {<<: *adam, name: muon, lr: 4e-3, weight_decay: 0.05}
  loss: {heatmap: 1}
  augment: {<<: *augment, zoom: [0.88, 1.12], shift: 0.04}
pose: &pose
  <<: *depth
  steps: 900
  optimizer: {<<: *muon, lr_by_prefix: {pose/heatmap: 1e-3}}
  loss: {joints: 1, distance: 0, volume: 0.02, heatmap: 0}
  scene_from: prediction
finetune:
  <<: *pose
  steps: 0  # stage=all leaves it out
interactee:
  <<: *depth
  steps: 4000
  batch_size: 64
  optimizer: {<<: *muon, lr: 3e-3}
  loss: {joints: 5, rotations: 2, orientation: 0.5, shape: 0.02, pixels: 4, distance: 0.5}
  augment: {<<: *augment, rotation: 15, zoom: [0.88, 1.12], shift: 0.05, extreme_crops: 0, motion_blur: 0}
