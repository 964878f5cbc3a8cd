"""Tells a trial that ran to its end from one that gave up on the way."""

import math
from itertools import pairwise

from orchestrator.stopping.curve import Curve

_SETTLED = 1 / 4  # of the steps: from there on, a trial may go back to its best one and end


def gave_up(curve: Curve, result: float, max_step: float) -> str | None:
    """The reason to fail a trial whose result is only what it had reached part of the way."""
    if not curve.steps or max_step == math.inf or _is_whole(curve, max_step):
        return None
    may_return_its_best = curve.last_step >= _SETTLED * max_step
    unfinished = curve.values[-1:] if may_return_its_best else curve.values
    if not any(math.isclose(result, value, rel_tol=1e-6) for value in unfinished):
        return None  # it has measured a result of its own
    return (
        f"it gave up after step {curve.last_step:g}, and max_step is {max_step:g}. "
        f"If that is its final result, report it at step {max_step:g}"
    )


def _is_whole(curve: Curve, max_step: float) -> bool:
    """Whether no further report was due: 3, 6, 9 is whole for 10 steps, and so is 0, 1, ..., 9."""
    stride = max(later - earlier for earlier, later in pairwise([0, *curve.steps]))
    next_step = curve.last_step + stride
    counts_from_zero = curve.steps[0] == 0
    return next_step >= max_step if counts_from_zero else next_step > max_step
