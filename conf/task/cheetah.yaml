_target_: orchestrator.tasks.cheetah.cheetah
