"""Where the user's beliefs lie in the unit cube."""

from collections.abc import Iterable

import numpy as np

from orchestrator.space.beliefs import spans
from orchestrator.space.columns import numbers_of, width_of
from orchestrator.space.domain import Domain
from orchestrator.space.parameters import NO_DEFAULT, Parameter

_TOUCHING = 1e-12  # neighbouring cells share an edge, but for rounding


def likely_regions(axes: Iterable[Parameter], domain: Domain) -> dict[int, np.ndarray]:
    """See `Space.likely`."""
    regions = {}
    for axis, parameter in enumerate(axes):
        if parameter.likely is NO_DEFAULT:
            continue
        ends = [
            (numbers_of(parameter, first), numbers_of(parameter, last))
            for first, last in spans(parameter)
        ]
        firsts, lasts = np.array(ends, dtype=float).transpose(1, 0, 2)  # each is (parts, columns)
        if width_of(parameter) > 1:
            regions[axis] = firsts.any(0)
        else:
            regions[axis] = _merged(domain.cells(domain.starts[axis], firsts[:, 0], lasts[:, 0]))
    return regions


def _merged(intervals: np.ndarray) -> np.ndarray:
    """In rising order, and with those that touch or overlap as one."""
    merged: list[list[float]] = []
    for low, high in sorted(intervals.tolist()):
        if merged and low <= merged[-1][1] + _TOUCHING:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return np.array(merged)
