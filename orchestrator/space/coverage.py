"""Says whether any point of a space is left to try."""

import math
from collections.abc import Sequence

import numpy as np

from orchestrator.space.parameters import count
from orchestrator.space.space import Params, Space


def fewest_points(space: Space) -> float:
    """A quick lower bound on the space's size, from the axes that are free of any rule."""
    constrained = {axis for rule in space.rules for axis in rule.axes}
    points = 1
    for axis, parameter in space.axes.items():
        if parameter.when or axis in constrained:
            continue
        levels = count(parameter)
        if levels is None:
            return math.inf
        points *= levels
    return points


def is_covered(space: Space, tried: Sequence[Params]) -> bool:
    """Whether `tried`, which has valid values by axis, includes all that could be suggested."""
    seen = {point.tobytes() for point in space.encode_flat(tried)}
    every_setting = space.points_near(space.centre, np.random.default_rng(0))
    return all(space.encode(params).tobytes() in seen for params in every_setting)
