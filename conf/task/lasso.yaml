_target_: orchestrator.tasks.lasso.lasso
