"""Early stopping: learning curves, forecasts of their ends, and the rule that stops a trial."""
