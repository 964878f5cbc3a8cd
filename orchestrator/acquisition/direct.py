"""DIRECT (Jones, Perttunen and Stuckman, 1993): minimise over the unit cube by trisecting boxes.

A box's depth is how often it has been cut, which fixes its size.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

_EPSILON = 1e-4  # a box must promise this relative improvement
_DEEPEST = 25  # 3⁻²⁵ is near the resolution of a float


# A box is its value, its number (which breaks ties), its centre, and its longest sides (none for a
# cube). It is a plain tuple because a search makes thousands of them.
_Box = tuple[float, int, np.ndarray, list[int]]


class _Division(NamedTuple):
    """A box that is about to be cut along each of its longest sides."""

    depth: int
    box: _Box
    sides: list[int]


class _Boxes:
    """The boxes that fill the cube, in a heap for each depth."""

    def __init__(self, centre: np.ndarray, value: float) -> None:
        self.dim = len(centre)
        self.count = 1
        self.heaps: dict[int, list[_Box]] = defaultdict(list)
        self.heaps[0].append((value, 0, centre, []))

    def take_promising(self) -> list[_Division]:
        divisions = []
        for depth in _potentially_optimal(self.heaps, self.dim):
            box = heappop(self.heaps[depth])
            _, _, _, longest = box
            divisions.append(_Division(depth, box, longest or list(range(self.dim))))
        return divisions

    def new_centres(self, divisions: list[_Division]) -> np.ndarray:
        """The centres of the lower thirds of all cuts, and then those of the upper thirds."""
        centres = [centre for _, (_, _, centre, _), sides in divisions for _ in sides]
        points = np.array(centres + centres)
        row = 0
        for depth, _, sides in divisions:
            step = 3.0 ** -(depth // self.dim + 1)
            for side in sides:
                points[row, side] -= step
                points[row + len(centres), side] += step
                row += 1
        return points

    def divide(self, divisions: list[_Division], points: np.ndarray, values: list[float]) -> None:
        """Puts back the parts of those boxes, given the values at their `new_centres`."""
        cuts = len(points) // 2
        lowest = list(map(min, values[:cuts], values[cuts:]))
        first = 0
        for depth, (value, number, centre, _), sides in divisions:
            # The side with the lowest value is cut first, so that its points get the largest boxes.
            uncut = sides
            for cut in sorted(range(first, first + len(sides)), key=lowest.__getitem__):
                depth += 1
                uncut = uncut.copy()
                uncut.remove(sides[cut - first])
                for row in (cut, cut + cuts):
                    heappush(self.heaps[depth], (values[row], self.count + row, points[row], uncut))
            heappush(self.heaps[depth], (value, number, centre, []))
            first += len(sides)
        self.count += len(points)


def rounds(dim: int) -> Generator[np.ndarray, np.ndarray, None]:
    """Yields each round's points (m, dim), and must be sent their values (m,)."""
    points = np.full((1, dim), 0.5)
    values = yield points
    boxes = _Boxes(points[0], values.item())
    while True:
        divisions = boxes.take_promising()
        points = boxes.new_centres(divisions)
        values = yield points
        boxes.divide(divisions, points, values.tolist())


class _Corner(NamedTuple):
    """The best box of one depth, on the lower convex hull of value against radius."""

    depth: int
    value: float
    radius: float
    steepest: float  # the greatest C for which it has the lowest bound


def _potentially_optimal(heaps: dict[int, list[_Box]], dim: int) -> list[int]:
    """The depths whose best box has the lowest bound, value − C · radius, for some C > 0."""
    hull = _hull(heaps, dim)
    goal = hull[-1].value - _EPSILON * abs(hull[-1].value)
    return [
        depth
        for depth, value, radius, steepest in hull
        if value - steepest * radius <= goal and depth < _DEEPEST * dim
    ]


def _hull(heaps: dict[int, list[_Box]], dim: int) -> list[_Corner]:
    hull: list[_Corner] = []
    for depth, heap in sorted(heaps.items()):
        if not heap:
            continue
        value = heap[0][0]
        if hull and value >= hull[-1].value:  # a larger box is as good
            continue
        radius = 3.0 ** -(depth // dim) * math.sqrt(dim - depth % dim * 8 / 9)
        steepest = math.inf
        while hull:
            last = hull[-1]
            steepest = (last.value - value) / (last.radius - radius)
            if steepest <= last.steepest:
                break
            hull.pop()
        hull.append(_Corner(depth, value, radius, steepest))
    return hull


def minimise(
    function: Callable[[np.ndarray], np.ndarray], dim: int, evaluations: int
) -> tuple[np.ndarray, float]:
    """The best of that many points, and its value. `function` maps (m, dim) to (m,)."""
    search = rounds(dim)
    points = next(search)
    best = points[0]
    lowest = np.inf
    while True:
        values = function(points[:evaluations])
        if values.min() < lowest:
            best = points[values.argmin()]
            lowest = float(values.min())
        evaluations -= len(points)
        if evaluations <= 0:
            return best, lowest
        points = search.send(values)
