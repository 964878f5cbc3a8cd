_target_: orchestrator.optimizers.Random
