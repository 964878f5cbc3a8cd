"""Gibbs sampling of a partition, given what each pair of axes gains by sharing a group.

A partition is held as a label for each axis. The labels are below the number of axes.
"""

# mypy: allow-untyped-defs

import numpy as np
from numba import float64, int64, njit

from orchestrator.models.compiling import compiled


@njit(inline="always")
def _fill_odds(odds, sizes, axis, gain, labels, largest):
    """Fills `odds` with the odds that the axis takes each label, and returns their sum.

    It joins a group with odds e^(its gains with the members), unless the group is full. It stays
    alone, under the first unused label, with odds of a quarter of the number of axes.
    """
    count = len(labels)
    odds.fill(0)
    sizes.fill(0)
    for other in range(count):
        if other != axis:
            odds[labels[other]] += gain[axis, other]
            sizes[labels[other]] += 1
    alone = np.log(count / 4)
    top = -np.inf
    for label in range(count):
        if sizes[label] == 0:
            odds[label] = alone
            alone = -np.inf
        elif sizes[label] >= largest:
            odds[label] = -np.inf
        top = max(top, odds[label])
    total = 0.0
    for label in range(count):
        odds[label] = np.exp(odds[label] - top)
        total += odds[label]
    return total


@compiled((float64[:, :], int64[:], int64, float64[:, :]))
def resample(gain, labels, largest, draws):
    """Resamples `labels` in place, once for each row of the uniform `draws`.

    Returns (axes, axes): the chance that each pair is together.
    """
    count = len(labels)
    together = np.zeros((count, count))
    odds = np.zeros(count)
    sizes = np.zeros(count)
    for sweep in range(len(draws)):
        for axis in range(count):
            total = _fill_odds(odds, sizes, axis, gain, labels, largest)
            for other in range(count):
                together[axis, other] += odds[labels[other]] / total / len(draws)
            left = draws[sweep, axis] * total
            for label in range(count):
                if odds[label] > 0 and left >= 0:
                    labels[axis] = label
                    left -= odds[label]
    return together


def components(linked: np.ndarray) -> np.ndarray:
    """Labels each axis with the first that links lead to. SciPy's is slow at this size."""
    labels = np.arange(len(linked))
    while True:
        least = np.where(linked, labels, labels[:, None]).min(1)
        if (least == labels).all():
            return labels
        labels = least
