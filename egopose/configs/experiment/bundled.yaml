# @package _global_
# The weights that ship with egopose. Give the folder of CMU clips as data.options.motions=DIR.
defaults:
  - override /model: realtime

data:
  root: ${data_root}/synthetic-large
  options: {frames: 104000, seed: 1, motions: "???", height: 192, vary_lens: true}

sources:
  empty_rooms:
    name: synthetic
    root: ${data_root}/synthetic-empty-rooms
    options: {render: true, frames: 2000, seed: 2, height: 192, wearer: false}

recipes:
  pose:
    mix: {synthetic: 63, empty_rooms: 1}
  finetune:
    mix: {synthetic: 63, empty_rooms: 1}
