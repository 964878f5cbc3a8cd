"""The run loop, and what evaluates a trial: a function or a command, here or on Ray."""
