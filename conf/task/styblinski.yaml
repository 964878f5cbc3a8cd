_target_: orchestrator.tasks.synthetic.styblinski
dim: 50
noise: 0.0 # its standard deviation
instance: 0 # seeds the shuffle of the coordinates, and the noise
