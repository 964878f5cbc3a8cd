# @package _global_
# The synthetic comparison of Kandasamy et al. (2015): addbo run -m experiment=paper
budget:
  trials: 300
hydra:
  sweeper:
    params:
      seed: range(5)
      task: trimodal_10,trimodal,trimodal_40
      optimizer: add_gp_ucb_known,add_gp_ucb,gp_ucb,gp_ei,direct,random
