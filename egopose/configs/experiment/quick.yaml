# @package _global_
# Cheaper heatmap and pose schedules for model=small, for comparisons of many runs such as the ablation.
recipes:
  heatmap:
    steps: 3000
    batch_size: 16
    optimizer: {name: adam, lr: 2e-3, weight_decay: 0}
    augment: {zoom: [1, 1], shift: 0}
  pose:
    optimizer: {name: adam, weight_decay: 0, lr_by_prefix: {pose/heatmap: 5e-4}}
