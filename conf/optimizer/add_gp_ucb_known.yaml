_target_: orchestrator.AddGPUCB
groups: task
group_size: 5
kernel: se # or matern
nu: 2.5
initial: 10
cycle: 25
evaluations: null # min(5000, 100 D)
beta: practical # or additive_theorem, or finite_theorem
delta: 0.1
domain_size: null
