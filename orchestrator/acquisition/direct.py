"""DIRECT (Jones, Perttunen and Stuckman, 1993): minimise over the unit cube by trisecting boxes.

A box's depth is how often it has been cut, which fixes its size.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator
from heapq import heappop, heappush

import numpy as np

_EPSILON = 1e-4  # a box must promise this relative improvement
_DEEPEST = 25  # 3⁻²⁵ is near the resolution of a float

# Its value; its number, to break ties; its centre; and its longest sides, or none for a cube.
_Box = tuple[float, int, np.ndarray, list[int]]


def rounds(dim: int) -> Generator[np.ndarray, np.ndarray, None]:
    """Yields each round's points (m, dim), and must be sent their values (m,)."""
    points, count = np.full((1, dim), 0.5), 1
    heaps: dict[int, list[_Box]] = defaultdict(list)  # by depth
    heaps[0].append(((yield points).item(), 0, points[0], []))
    while True:
        chosen = [(depth, heappop(heaps[depth])) for depth in _potentially_optimal(heaps, dim)]
        cuts = [(depth, box[2], side) for depth, box in chosen for side in box[3] or range(dim)]
        points, half = np.array([centre for _, centre, _ in cuts] * 2), len(cuts)
        for row, (depth, _, side) in enumerate(cuts):
            points[row, side] -= (step := 3.0 ** -(depth // dim + 1))
            points[row + half, side] += step
        values, first = (yield points).tolist(), 0

        for depth, (value, number, centre, longest) in chosen:
            # The side with the lowest value is cut first, so that its points get the largest boxes.
            sides = longest or list(range(dim))
            rows = range(first, first := first + len(sides))
            for row in sorted(rows, key=lambda row: min(values[row], values[row + half])):
                depth, sides = depth + 1, [side for side in sides if side != cuts[row][2]]
                for own in (row, row + half):
                    heappush(heaps[depth], (values[own], count + own, points[own], sides))
            heappush(heaps[depth], (value, number, centre, []))
        count += len(points)


def _potentially_optimal(heaps: dict[int, list[_Box]], dim: int) -> list[int]:
    """The depths whose best box has the lowest bound f − C · radius for some C > 0."""
    hull: list[tuple[int, float, float, float]] = []  # depth, f, radius, and the greatest such C
    for depth, heap in sorted(heaps.items()):
        if heap and (not hull or heap[0][0] < hull[-1][1]):
            f, most = heap[0][0], math.inf
            radius = 3.0 ** -(depth // dim) * math.sqrt(dim - depth % dim * 8 / 9)
            while hull and (most := (hull[-1][1] - f) / (hull[-1][2] - radius)) > hull[-1][3]:
                hull.pop()
            hull.append((depth, f, radius, most))
    goal = hull[-1][1] - _EPSILON * abs(hull[-1][1])
    return [d for d, f, radius, most in hull if f - most * radius <= goal and d < _DEEPEST * dim]


def minimise(
    function: Callable[[np.ndarray], np.ndarray], dim: int, evaluations: int
) -> tuple[np.ndarray, float]:
    """The best of that many points, and its value. `function` maps (m, dim) to (m,)."""
    search = rounds(dim)
    points = next(search)
    best, lowest = points[0], np.inf
    while True:
        values = function(points[:evaluations])
        if values.min() < lowest:
            best, lowest = points[values.argmin()], float(values.min())
        evaluations -= len(points)
        if evaluations <= 0:
            return best, lowest
        points = search.send(values)
