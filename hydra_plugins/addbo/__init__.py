"""addbo's Hydra plugins. Every Hydra app imports these at start, so they import addbo late."""
