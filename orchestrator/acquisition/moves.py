"""Candidate values for each group of parameters, and the neighbours of a point."""

import math
from itertools import accumulate
from operator import mul

import numpy as np

from orchestrator.space.domain import Domain

_PER_AXIS, _MOST = 16, 64  # moves that a group tries: for each of its axes, and in all
_NEAREST, _FURTHEST = 0.007, 0.37  # of the moves near the base, as shares of each range
_NEIGHBOURS = 128  # that one step of a local search looks at


def group_moves(
    domain: Domain, partition: list[list[int]], base: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of values for every column, the base first, and how many of the rows each group tries.

    A discrete group with few combinations tries them all. Other groups take by turns a point
    anywhere and one near the base. A group of inactive parameters tries none.
    """
    moves = rng.random((_MOST, domain.dim))
    radii = _NEAREST * (_FURTHEST / _NEAREST) ** rng.random((_MOST // 2, 1))
    moves[::2] = base + radii * rng.normal(size=moves[::2].shape)
    counts = np.array([min(_PER_AXIS * len(group), _MOST) for group in partition])
    if domain.levels.any():
        levels, strata = domain.levels.tolist(), np.maximum(domain.levels, 1)
        strides = np.zeros(domain.axes, dtype=int)
        for index, group in enumerate(partition):
            if 0 < (count := math.prod(sizes := [levels[axis] for axis in group])) <= _MOST:
                strides[group], counts[index] = list(accumulate([1, *sizes[:-1]], mul)), count
        counting = np.arange(_MOST)[:, None] // np.maximum(strides, 1)
        steps = np.where(strides, counting, rng.integers(strata, size=counting.shape))
        level = (domain.level_of(base[None], strata) + steps) % strata
        moves = np.where(domain.smooth, moves, domain.at_level(level, strata))
    moves = domain.unconditional.snap(moves)
    moves[0] = base
    if domain.conditions:
        active = domain.active(base[None])[0]
        counts[[not active[group].any() for group in partition]] = 1
    return moves, counts


def neighbours(domain: Domain, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points that differ in the level of one active axis: all of them, or some at random."""
    strata = np.maximum(domain.levels, 1)
    possible = (np.arange(1, strata.max()) < strata[:, None]) & domain.active(point[None]).T
    axis, step = rng.permutation(np.argwhere(possible))[:_NEIGHBOURS].T
    level = domain.level_of(point[None], strata) + np.arange(1, step.max(initial=0) + 2)[:, None]
    moved = domain.at_level(level % strata, strata)[step]
    points = np.where(domain.axis_of == axis[:, None], moved, point)
    return domain.snap(points) if domain.conditions else points
