_target_: orchestrator.tasks.synthetic.valleys
dim: 24
group_size: 3
noise: 0.0 # its standard deviation
instance: 0 # seeds the shuffle of the coordinates, and the noise
