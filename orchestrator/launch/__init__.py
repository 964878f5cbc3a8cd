"""From settings to a running study. Python, the commands and the sweeper all pass here."""
