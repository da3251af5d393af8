defaults:
  - _self_
  - recipes: laptop
  - model: small
  - data: synthetic
  - stage: all  # after model and data, which a stage may choose
  - trainer: default
  - logger: wandb
  - experiment: null

seed: 0
data_root: data
cache: ${data_root}/cache
checkpoints: checkpoints
sources: {}  # further data sets, for a recipe's mix
