"""A linear policy for MuJoCo's HalfCheetah."""

from functools import cache
from typing import Any

import numpy as np

from orchestrator import Float
from orchestrator.errors import require_extra
from orchestrator.execution.function import Function
from orchestrator.task import Task

_SHAPE = 6, 17  # torques, observations


@cache
def _environment() -> Any:
    import gymnasium

    return gymnasium.make("HalfCheetah-v5")


def reward(params: dict[str, Any]) -> float:
    """Summed over one episode of 1,000 steps, always from the same start."""
    policy, total, over = np.reshape(params["weight"], _SHAPE), 0.0, False
    observation, _ = _environment().reset(seed=0)
    while not over:
        observation, gained, _, over, _ = _environment().step((policy @ observation).clip(-1, 1))
        total += gained
    return float(total)


def cheetah() -> Task:
    require_extra("cheetah", "gymnasium", "mujoco")
    space = {"weight": Float(-1, 1, size=_SHAPE[0] * _SHAPE[1])}
    return Task(space=space, objective=Function(reward), direction="maximize")
