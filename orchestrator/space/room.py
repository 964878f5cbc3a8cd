"""How much of each column's range the linear constraints leave."""

from dataclasses import replace

import numpy as np

from orchestrator.space.domain import Domain

_PASSES = 3  # over the columns, since one that has shrunk may leave less to another
_ON_GRID = 1e-9  # of a step: a bound that is so close to a grid's value includes it


def tighten(domain: Domain) -> Domain:
    """Shrinks each column to what the constraints leave of it, so that the cube wastes less."""
    low, high = domain.low.copy(), domain.high.copy()
    constrained = np.flatnonzero(domain.A.any(0) & ~domain.one_hot).tolist()
    for _ in range(_PASSES):
        for column in constrained:
            least, most = room(domain, low, high, column)
            if least <= most:
                low[column], high[column] = least, most
    return replace(domain, low=low, high=high)


def room(domain: Domain, low: np.ndarray, high: np.ndarray, column: int) -> tuple[float, float]:
    """The least and greatest value of one column, if the others may be anywhere in the box."""
    rows = domain.A[:, column] != 0
    coefficient = domain.A[rows, column]
    others = domain.A[rows]
    others[:, column] = 0
    extremes = np.stack([others * low, others * high])
    by_lower = (domain.lower[rows] - extremes.max(0).sum(1)) / coefficient
    by_upper = (domain.upper[rows] - extremes.min(0).sum(1)) / coefficient

    # Dividing by a negative coefficient has turned an upper bound into a lower one.
    least = np.where(coefficient > 0, by_lower, by_upper).max(initial=low[column])
    most = np.where(coefficient > 0, by_upper, by_lower).min(initial=high[column])
    if step := domain.step[column]:
        least = low[column] + step * np.ceil((least - low[column]) / step - _ON_GRID)
        most = low[column] + step * np.floor((most - low[column]) / step + _ON_GRID)
    return float(least), float(most)
