"""A rover's path through obstacles, after the task of Wang et al. (2018), on a map of our own."""

from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.task import Task

_START = np.array([0.05, 0.05])
_GOAL = np.array([0.95, 0.95])
_WAYPOINTS = 30
_SAMPLES = 1000  # points at which the path is measured
_ROCKS = np.random.default_rng(60).uniform(0.1, 0.9, (70, 2))  # the centres of squares
_HALF_SIDE = 0.03  # of a rock
_ROCK_COST = 20  # extra, for each unit of length
_KNOTS = np.pad(np.linspace(0, 1, _WAYPOINTS), 3, mode="edge")
_BASIS = BSpline.design_matrix(np.linspace(0, 1, _SAMPLES), _KNOTS, 3)


def cost(params: dict[str, Any]) -> float:
    """The length of a cubic spline from start to goal. Rocks and leaving the map cost extra."""
    control_points = np.linspace(_START, _GOAL, _WAYPOINTS + 2)
    control_points[1:-1] += np.c_[params["dx"], params["dy"]]
    path = _BASIS @ control_points
    middles = (path[1:] + path[:-1]) / 2
    lengths = np.hypot(*np.diff(path, axis=0).T)
    on_rock = (np.abs(middles[:, None] - _ROCKS).max(2) < _HALF_SIDE).any(1)
    off_map = np.abs(middles - 0.5).max(1) > 0.5
    cost_per_length = np.where(on_rock | off_map, 1 + _ROCK_COST, 1)
    return float(lengths @ cost_per_length)


def rover() -> Task:
    """The parameters move 30 control points away from the straight line."""
    offsets = Float(-0.2, 0.2, size=_WAYPOINTS, default=0)
    return Task(space={"dx": offsets, "dy": offsets}, objective=Function(cost))
