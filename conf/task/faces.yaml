_target_: orchestrator.tasks.faces.faces
