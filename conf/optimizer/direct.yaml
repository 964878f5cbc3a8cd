_target_: orchestrator.optimizers.Direct
