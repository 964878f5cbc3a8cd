"""DIRECT (Jones, Perttunen and Stuckman, 1993): minimise over the unit cube by trisecting boxes."""

from collections.abc import Callable, Generator

import numpy as np

_EPSILON = 1e-4  # a box must promise this relative improvement
_DEEPEST = 25  # 3⁻²⁵ is near the resolution of a float


def rounds(dim: int) -> Generator[np.ndarray, np.ndarray, None]:
    """Yields each round's points (m, dim), and must be sent their values (m,)."""
    centres = np.full((1, dim), 0.5)
    cuts = np.zeros((1, dim), dtype=np.int64)  # a side has length 3^−cuts
    depths = np.zeros(1, dtype=np.int64)  # a box's total cuts, which fix its size
    values = yield centres
    while True:
        chosen = _potentially_optimal(depths, values, dim)
        least = depths[chosen] // dim
        longest = cuts[chosen] == least[:, None]
        box, side = np.nonzero(longest)
        step = np.zeros((len(box), dim))
        step[np.arange(len(box)), side] = 3.0 ** -(least[box] + 1)
        parents = chosen[box]
        points = np.concatenate([centres[parents] - step, centres[parents] + step])
        found = yield points

        # The side with the lowest value is cut first, so that its points get the largest boxes.
        lowest = np.full(longest.shape, np.inf)
        lowest[box, side] = found.reshape(2, -1).min(0)
        turn = lowest.argsort(1, kind="stable").argsort(1)
        children = cuts[parents] + (turn[box] <= turn[box, side, None])
        cuts[chosen] += longest
        depths[chosen] = (least + 1) * dim
        cuts = np.concatenate([cuts, children, children])
        depths = np.concatenate([depths, children.sum(1), children.sum(1)])
        centres = np.concatenate([centres, points])
        values = np.concatenate([values, found])


def _potentially_optimal(depths: np.ndarray, values: np.ndarray, dim: int) -> np.ndarray:
    """The boxes that have the lowest bound f − C · radius for some C > 0."""
    lowest = np.full(depths.max() + 1, np.inf)
    np.minimum.at(lowest, depths, values)
    leaders = np.flatnonzero(values == lowest[depths])
    depth, first = np.unique(depths[leaders], return_index=True)
    leaders, f = leaders[first], lowest[depth]
    full, extra = np.divmod(depth, dim)
    radius = 3.0**-full * np.sqrt(dim - extra * 8 / 9)
    gap = radius[:, None] - radius
    slope = (f[:, None] - f) / (gap + (gap == 0))
    least = slope.max(1, where=gap > 0, initial=0.0)
    most = slope.min(1, where=gap < 0, initial=np.inf)
    promising = f - most * radius <= f.min() - _EPSILON * abs(f.min())
    return leaders[(least <= most) & (most > 0) & promising & (full < _DEEPEST)]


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
