"""Getting trials out of a study, and into one."""
