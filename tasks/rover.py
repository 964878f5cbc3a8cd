"""A rover's path through obstacles, after the task of Wang et al. (2018), on a map of our own."""

from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.task import Task

_START, _GOAL = np.array([0.05, 0.05]), np.array([0.95, 0.95])
_WAYPOINTS, _SAMPLES = 30, 1000
_ROCKS = np.random.default_rng(60).uniform(0.1, 0.9, (70, 2))  # the centres of squares
_HALF_SIDE, _ROCK_COST = 0.03, 20
_KNOTS = np.pad(np.linspace(0, 1, _WAYPOINTS), 3, mode="edge")
_BASIS = BSpline.design_matrix(np.linspace(0, 1, _SAMPLES), _KNOTS, 3)


def cost(params: dict[str, Any]) -> float:
    """The length of a cubic spline from start to goal. Rocks and leaving the map cost extra."""
    straight = np.linspace(_START, _GOAL, _WAYPOINTS + 2)
    path = _BASIS @ (straight + np.pad(np.c_[params["dx"], params["dy"]], [(1, 1), (0, 0)]))
    middles, lengths = (path[1:] + path[:-1]) / 2, np.hypot(*np.diff(path, axis=0).T)
    on_rock = (np.abs(middles[:, None] - _ROCKS).max(2) < _HALF_SIDE).any(1)
    off_map = np.abs(middles - 0.5).max(1) > 0.5
    return float(lengths @ (1 + _ROCK_COST * (on_rock | off_map)))


def rover() -> Task:
    """The parameters move 30 control points away from the straight line."""
    offsets = Float(-0.2, 0.2, size=_WAYPOINTS, default=0)
    return Task(space={"dx": offsets, "dy": offsets}, objective=Function(cost))
