"""Studies that start with results, so that a test needs a few suggestions and not a whole run."""

import numpy as np

from helpers import cube
from orchestrator import Study


def uniform(count, dim, seed):
    return np.random.default_rng(seed).random((count, dim))


def with_results(function, points, **options):
    """A study of the unit cube that has the function's result at each of the points."""
    study = Study(cube(len(points[0])), **options)
    for x in points:
        study.add({"x": x}, function({"x": x}))
    return study


def next_trials(study, function, count):
    """Runs that many more trials, and returns them. The method itself must have chosen each."""
    for _ in range(count):
        trial = study.ask()
        assert "fallback" not in trial.notes
        study.tell(trial.id, function(trial.params))
    return study.trials[-count:]
