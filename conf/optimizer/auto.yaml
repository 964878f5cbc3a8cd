_target_: orchestrator.Auto
groups: learn # or task, or lists of names
group_size: 6
