# @package _global_
defaults:
  - override /model: interactee
  - override /data: egobody_synthetic

stage: {name: interactee}
