defaults:
  - _self_
  - stage: all
  - recipes: laptop
  - model: small
  - data: synthetic
  - trainer: default
  - logger: wandb
  - experiment: null

seed: 0
data_root: data
cache: ${data_root}/cache
checkpoints: checkpoints
sources: {}  # further data sets, for a recipe's mix
