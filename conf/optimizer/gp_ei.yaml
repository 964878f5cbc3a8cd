_target_: orchestrator.GPEI
kernel: se # or matern
nu: 2.5
initial: 10
cycle: 25
evaluations: null # min(5000, 100 D)
