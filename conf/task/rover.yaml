_target_: orchestrator.tasks.rover.rover
