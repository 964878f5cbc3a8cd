"""Says whether any point of a space is left to try."""

import math
from collections.abc import Sequence

import numpy as np

from orchestrator.space.parameters import count
from orchestrator.space.space import Params, Space


def fewest_points(space: Space) -> float:
    """A quick lower bound on its size, from the axes that no condition or constraint touches."""
    constrained = {axis for rule in space.rules for axis in rule.axes}
    counts = [
        count(parameter)
        for axis, parameter in space.axes.items()
        if not parameter.when and axis not in constrained
    ]
    return math.inf if None in counts else math.prod(filter(None, counts))


def is_covered(space: Space, tried: Sequence[Params]) -> bool:
    """Whether those valid values by axis include every point that could be suggested."""
    seen = {point.tobytes() for point in space.encode_flat(tried)}
    centre = np.full(space.domain.dim, 0.5)
    points = space.points_near(centre, np.random.default_rng(0))
    return all(space.encode(params).tobytes() in seen for params in points)
