"""Lists feasible points, nearest first, so that a caller can take the first that is untried."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.space.domain import Domain
from orchestrator.space.feasible import project
from orchestrator.space.room import room

_RADII = 0.0, *np.geomspace(0.02, 2.0, 24)
_WALKS = 50  # over a space with a continuum, where one walk's random values may all be infeasible


def candidates(domain: Domain, z: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Feasible points: the nearest to z, some ever further from it, and at last all the others."""
    for radius in _RADII:
        moved = rng.random(domain.dim) < max(radius, 2 / domain.dim)
        shift = radius * moved * rng.normal(size=domain.dim)
        point = project(domain, (z + shift).clip(0, 1))
        if point is not None:
            yield point
    has_continuum = ((domain.step == 0) & (domain.low < domain.high)).any()
    for _ in range(_WALKS if has_continuum else 1):
        yield from _every_point(domain, rng)


@dataclass(frozen=True)
class _Box:
    """The values that are still open. In the columns that are settled, `low` equals `high`."""

    low: np.ndarray
    high: np.ndarray

    def settled(self, columns: slice, value: Any) -> "_Box":
        low, high = self.low.copy(), self.high.copy()
        low[columns] = high[columns] = value
        return _Box(low, high)


def _every_point(domain: Domain, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Walks the axes depth first, never into values that the constraints or conditions rule out.

    A continuum has one random value in each branch.
    """
    order = _parents_first(domain)
    stack = [_branches(domain, order[0], _Box(domain.low, domain.high), rng)]
    while stack:
        box = next(stack[-1], None)
        if box is None:
            stack.pop()
        elif len(stack) < len(order):
            stack.append(_branches(domain, order[len(stack)], box, rng))
        elif not domain.violations(box.low[None]).any():
            yield domain.points(box.low)


def _parents_first(domain: Domain) -> list[int]:
    """The axes, in an order in which each comes after those that decide whether it exists."""
    last_condition = np.full(domain.dim, -1)
    for index, condition in enumerate(domain.conditions):
        last_condition[condition.columns] = index
    return sorted(range(domain.axes), key=lambda axis: last_condition[domain.starts[axis]])


def _branches(domain: Domain, axis: int, box: _Box, rng: np.random.Generator) -> Iterator[_Box]:
    """One box for each value that the axis can take inside this one."""
    columns = slice(domain.starts[axis], domain.starts[axis + 1])
    for value in _ordinary_values(domain, columns, box, rng):
        yield box.settled(columns, value)
    special = domain.special[columns.start]
    if not np.isnan(special):
        yield box.settled(columns, special)


def _ordinary_values(
    domain: Domain, columns: slice, box: _Box, rng: np.random.Generator
) -> Iterable[Any]:
    first = columns.start
    is_inactive = np.isnan(domain.deactivate(box.low[None].copy())[0, first])
    if is_inactive:
        return [box.low[columns]]
    if domain.one_hot[first]:
        return np.eye(columns.stop - first)
    least, most = room(domain, box.low, box.high, first)
    if step := domain.step[first]:
        steps = round((most - least) / step)
        return (least + step * index for index in range(steps + 1))
    return [least + rng.random() * max(most - least, 0)]
