"""Points that differ from a base point in one or two parameters, to test and draw effects."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from orchestrator.space.parameters import Choice
from orchestrator.space.space import Space

_GRID = 25  # points along a range: odd, so that one is the middle


class Slice(NamedTuple):
    values: list[list[Any]]  # for each parameter: its options, or numbers from its range's origin
    points: np.ndarray  # one for each combination of those, with the last changing fastest


def moved(space: Space, name: str, base: np.ndarray) -> np.ndarray:
    """The base with that parameter at distinct values, from one end to the other."""
    columns = space.domain.columns([space.names.index(name)])
    grid = np.eye(len(columns)) if len(columns) > 1 else np.linspace(0, 1, _GRID)[:, None]
    points = np.tile(base, (len(grid), 1))
    points[:, columns] = grid
    numbers = np.nan_to_num(space.domain.values(points)[:, columns])
    _, distinct = np.unique(numbers, axis=0, return_index=True)
    return space.domain.snap(points[np.sort(distinct)])


def slice_through(space: Space, names: list[str], base: np.ndarray) -> Slice:
    values = []
    steps = []
    for name in names:
        shown, points = _along(space, name, base)
        values.append(shown)
        steps.append(points - base)
    combined = np.array([sum(combination) for combination in product(*steps)])
    return Slice(values, (base + combined).clip(0, 1))


def _along(space: Space, name: str, base: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """One parameter's values, and the base with each of them."""
    parameter = space.axes[name]
    columns = space.domain.columns([space.names.index(name)])
    points = moved(space, name, base)
    numbers = space.domain.values(points)[:, columns[0]]
    if isinstance(parameter, Choice):
        places = range(len(points)) if len(columns) > 1 else np.nan_to_num(numbers).astype(int)
        return [parameter.options[place] for place in places], points
    in_range = numbers != space.domain.special[columns[0]]  # a special value is not on the curve
    return list(numbers[in_range]), points[in_range]


def count_values(space: Space, name: str, base: np.ndarray) -> int:
    """How many values a slice shows of that parameter. One that is inactive there has one."""
    values, _ = _along(space, name, base)
    return len(values)
