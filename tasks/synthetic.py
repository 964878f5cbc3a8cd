"""Sums of one small function over shuffled groups of coordinates."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.inputs.values import number, whole
from orchestrator.problem.goal import NOISE_FREE
from orchestrator.space.parameters import MAX_PARAMETERS
from orchestrator.task import Task


def _additive(
    part: Callable[[np.ndarray], np.ndarray],  # (copies, d) -> (copies,)
    best: np.ndarray,  # where it has its optimum
    bounds: tuple[float, float],
    *,
    dim: int,
    copies: int | None = None,
    noise: float,
    instance: int,
    direction: str = "minimize",
) -> Task:
    """Sums copies of `part`, as many as fit unless `copies` is given. Other coordinates are idle.

    `instance` seeds the shuffle of the coordinates, and the noise.
    """
    group_size = len(best)
    dim = whole("task.dim", dim, group_size, MAX_PARAMETERS)
    most_copies = dim // group_size
    copies = most_copies if copies is None else whole("task.copies", copies, 1, most_copies)
    noise = number("task.noise", noise, 0)
    instance = whole("task.instance", instance, 0)
    shuffled = np.random.default_rng(instance).permutation(dim)
    used, idle = np.split(shuffled, [copies * group_size])
    groups = used.reshape(copies, -1)

    def objective(params: dict[str, Any]) -> Any:
        x = np.asarray(params["x"], dtype=float)
        exact = float(part(x[groups]).sum())
        if not noise:
            return exact
        rng = np.random.default_rng([instance, zlib.crc32(x.tobytes())])  # so a study repeats
        return {"value": exact + rng.normal(0, noise), NOISE_FREE: exact}

    solution = np.full(dim, np.mean(bounds))
    solution[groups] = best
    partition = [*groups, *idle[:, None]]  # an idle coordinate is a group by itself
    return Task(
        space={"x": Float(*bounds, size=dim)},
        objective=Function(objective),
        direction=direction,
        optimum=copies * float(part(best[None])[0]),
        solution={"x": solution},
        groups=[[f"x[{i}]" for i in sorted(group)] for group in partition],
    )


def trimodal(dim: int, group_size: int, noise: float = 0, instance: int = 0) -> Task:
    """The function of Kandasamy et al. (2015): per group, the log of a mix of three Gaussians."""
    d = whole("task.group_size", group_size, 1, MAX_PARAMETERS)
    modes = np.array([[0.62, -0.38, -0.66], [0.18, 0.58, -0.19], [-0.58, -0.56, 0.62]])
    modes = np.pad(modes, [(0, 0), (0, d)], mode="edge")[:, :d]
    variance = 0.01 * d**0.1

    def log_densities(x: np.ndarray) -> np.ndarray:
        exponents = -np.square(x[:, None] - modes).sum(2) / (2 * variance)
        return np.log([0.1, 0.8, 0.1]) + exponents - d * np.log(2 * np.pi * variance) / 2

    def part(x: np.ndarray) -> np.ndarray:
        return logsumexp(log_densities(x), 1)

    best = softmax(log_densities(modes[1:2])[0]) @ modes  # the other two pull the peak a little
    return _additive(
        part, best, (-1, 1), dim=dim, noise=noise, instance=instance, direction="maximize"
    )


def valleys(dim: int, group_size: int, noise: float = 0, instance: int = 0) -> Task:
    """Narrow valleys: each group's coordinates must be evenly spaced, and centred on 0.3."""
    group_size = whole("task.group_size", group_size, 2, MAX_PARAMETERS)
    best = 0.3 + np.linspace(-0.5, 0.5, group_size)

    def part(x: np.ndarray) -> np.ndarray:
        return 30 * (x - best).var(1) + np.square(x - best).mean(1)

    return _additive(part, best, (-1, 1), dim=dim, noise=noise, instance=instance)


def styblinski(dim: int, noise: float = 0, instance: int = 0) -> Task:
    """Styblinski-Tang: separable, with two wells in every coordinate."""
    quartic = np.polynomial.Polynomial([0, 2.5, -8, 0, 0.5])
    best = quartic.deriv().roots()[:1]

    def part(x: np.ndarray) -> np.ndarray:
        return quartic(x[:, 0])

    return _additive(part, best, (-5, 5), dim=dim, noise=noise, instance=instance)


def hartmann(dim: int, copies: int | None = None, noise: float = 0, instance: int = 0) -> Task:
    """Copies of the six-dimensional Hartmann function."""
    depths = np.array([1.0, 1.2, 3.0, 3.2])
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    wells = np.array(
        [
            [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
            [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
            [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
            [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
        ]
    )
    best = np.array([0.20168951, 0.15001069, 0.47687397, 0.27533243, 0.31165162, 0.65730053])

    def part(x: np.ndarray) -> np.ndarray:
        distances = (widths * np.square(x[:, None] - wells)).sum(2)  # (copies, wells)
        return -np.exp(-distances) @ depths

    return _additive(part, best, (0, 1), dim=dim, copies=copies, noise=noise, instance=instance)
