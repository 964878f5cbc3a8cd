"""Tells a trial that ran to its end from one that gave up on the way."""

import math
from collections.abc import Mapping
from itertools import pairwise

from orchestrator.stopping.curve import Curve, Track

_SETTLED = 1 / 4  # of the steps: from there on, a trial may go back to its best one and end


def gave_up(track: Track, results: Mapping[str, float], max_step: float) -> str | None:
    """The reason to fail a trial whose results are only what it had reached part of the way."""
    furthest = track.furthest
    if not furthest.steps or max_step == math.inf or _is_whole(furthest, max_step):
        return None
    reported = {name: curve for name, curve in track.curves.items() if curve.steps}
    # A constant, such as a model's size, is the same at the end whether or not the trial gave up.
    varying = {name: curve for name, curve in reported.items() if len(set(curve.values)) > 1}
    telling = varying or reported
    may_return_its_best = track.last_step >= _SETTLED * max_step
    for name in telling.keys() & results.keys():
        unfinished = telling[name].values[-1:] if may_return_its_best else telling[name].values
        if any(math.isclose(results[name], value, rel_tol=1e-6) for value in unfinished):
            return (
                f"it gave up after step {track.last_step:g}, and max_step is {max_step:g}. "
                f"If that is its final result, report it at step {max_step:g}"
            )
    return None  # it has measured results of its own


def _is_whole(curve: Curve, max_step: float) -> bool:
    """Whether no further report was due: 3, 6, 9 is whole for 10 steps, and so is 0, 1, ..., 9."""
    stride = max(later - earlier for earlier, later in pairwise([0, *curve.steps]))
    next_step = curve.last_step + stride
    counts_from_zero = curve.steps[0] == 0
    return next_step >= max_step if counts_from_zero else next_step > max_step
