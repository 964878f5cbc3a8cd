_target_: orchestrator.tasks.synthetic.hartmann
dim: 30
copies: null # as many as fit; the other coordinates do nothing
noise: 0.0 # its standard deviation
instance: 0 # seeds the shuffle of the coordinates, and the noise
