# @package _global_
# Add-GP-UCB on the paper's function, told the true groups.
defaults:
  - override /task: trimodal
  - override /optimizer: add_gp_ucb

optimizer:
  groups: task
budget:
  trials: 200
