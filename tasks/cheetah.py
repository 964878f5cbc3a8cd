"""A linear policy for MuJoCo's HalfCheetah."""

from functools import cache
from typing import Any

import numpy as np

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.extras import require_extra
from orchestrator.task import Task

_TORQUES = 6
_OBSERVATIONS = 17


@cache
def _environment() -> Any:
    import gymnasium

    return gymnasium.make("HalfCheetah-v5")


def reward(params: dict[str, Any]) -> float:
    """The total reward of one episode of 1,000 steps, always from the same start."""
    policy = np.reshape(params["weight"], (_TORQUES, _OBSERVATIONS))
    environment = _environment()
    observation, _ = environment.reset(seed=0)
    total = 0.0
    is_over = False
    while not is_over:
        torques = (policy @ observation).clip(-1, 1)
        observation, gained, _, is_over, _ = environment.step(torques)
        total += gained
    return float(total)


def cheetah() -> Task:
    require_extra("cheetah", "gymnasium", "mujoco")
    space = {"weight": Float(-1, 1, size=_TORQUES * _OBSERVATIONS)}
    return Task(space=space, objective=Function(reward), direction="maximize")
