"""Synthetic problems, each minimised over the unit cube with a least value of 0.

The seed moves the optimum and redraws any rotation, so that no run sees the same instance.
`auto` was developed on TUNING. HELD_BACK is for measuring only: never tune on it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import ortho_group

Formula = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class Problem:
    dim: int
    function: Formula
    groups: list[list[int]] | None = None
    noise: float = 0.0  # standard deviation of what the optimiser is told


def levy(z: np.ndarray) -> float:
    w = 1 + z / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return float(np.sin(np.pi * w[0]) ** 2 + inner.sum() + last)


def rastrigin(z: np.ndarray) -> float:
    return float(np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)))


def ellipsoid(z: np.ndarray, decades: float = 6) -> float:
    return float(np.logspace(0, decades, len(z)) @ z**2)


def bowl(z: np.ndarray) -> float:
    return ellipsoid(z, 2)


def powell(z: np.ndarray) -> float:
    a, b, c, d = z.reshape(-1, 4).T
    return float(
        np.sum((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4)
    )


def ridge(z: np.ndarray) -> float:
    return float(z[0] ** 2 + 10 * np.linalg.norm(z[1:]))


def zakharov(z: np.ndarray) -> float:
    tilt = np.arange(1, len(z) + 1) @ z / 2
    return float(z @ z + tilt**2 + tilt**4)


def steps(z: np.ndarray) -> float:
    return float(np.sum(np.round(z) ** 2))


def valley(z: np.ndarray) -> float:
    """Rosenbrock's function of the first eight coordinates; the others do nothing."""
    w = z[:8] + 1
    return float(np.sum(100 * (w[1:] - w[:-1] ** 2) ** 2 + z[:7] ** 2))


def griewank(z: np.ndarray) -> float:
    return float(1 + z @ z / 4000 - np.prod(np.cos(z / np.sqrt(np.arange(1, len(z) + 1)))))


def dixon_price(z: np.ndarray) -> float:
    index = np.arange(1, len(z) + 1)
    w = z + 2.0 ** (2.0 ** (1 - index) - 1)
    return float((w[0] - 1) ** 2 + index[1:] @ (2 * w[1:] ** 2 - w[:-1]) ** 2)


def powers(z: np.ndarray) -> float:
    return float(np.sqrt(np.sum(np.abs(z) ** np.linspace(2, 6, len(z)))))


def running_sums(z: np.ndarray) -> float:
    return float(np.sum(np.cumsum(z) ** 2))


def schaffer(z: np.ndarray) -> float:
    radius = np.hypot(z[:-1], z[1:])
    return float(np.mean(np.sqrt(radius) * (1 + np.sin(50 * radius**0.2) ** 2)) ** 2)


def well(z: np.ndarray) -> float:
    """A plateau with one narrow well in the first ten coordinates."""
    return float(1 - np.exp(-ellipsoid(z[:10], 1) / 3))


def placed(formula: Formula, dim: int, width: float, seed: int, *, turn: bool = False) -> Problem:
    rng = np.random.default_rng([seed, dim])
    optimum = rng.uniform(0.15, 0.85, dim)
    axes = ortho_group.rvs(dim, random_state=rng) if turn else rng.permutation(np.eye(dim))
    return Problem(dim, lambda x: formula(width * axes @ (x - optimum)))


def blocks(sizes: list[int], seed: int, formula: Formula = bowl) -> Problem:
    """A sum of rotated blocks on shuffled coordinates."""
    rng = np.random.default_rng([seed, *sizes])
    optimum = rng.uniform(0.15, 0.85, sum(sizes))
    groups = np.split(rng.permutation(sum(sizes)), np.cumsum(sizes)[:-1])
    turns = [ortho_group.rvs(size, random_state=rng) for size in sizes]

    def function(x: np.ndarray) -> float:
        return sum(formula(turn @ (x - optimum)[g]) for turn, g in zip(turns, groups, strict=True))

    return Problem(sum(sizes), function, [sorted(group.tolist()) for group in groups])


def soft_cone(z: np.ndarray) -> float:
    return float(np.sqrt(1 + ellipsoid(2 * z, 1.5)) - 1)


def noisy(name: str, seed: int) -> Problem:
    """Adds noise of 5% of the standard deviation over the cube."""
    problem = (TUNING | HELD_BACK)[name](seed)
    sample = np.random.default_rng(0).random((1000, problem.dim))
    return replace(problem, noise=0.05 * float(np.std([problem.function(x) for x in sample])))


Suite = dict[str, Callable[[int], Problem]]
TUNING: Suite = {
    "levy-30": partial(placed, levy, 30, 20),
    "rastrigin-20": partial(placed, rastrigin, 20, 10),
    "ellipsoid-40": partial(placed, ellipsoid, 40, 1),
    "powell-24": partial(placed, powell, 24, 9),
    "ridge-25": partial(placed, ridge, 25, 10, turn=True),
    "zakharov-20": partial(placed, zakharov, 20, 10),
    "steps-30": partial(placed, steps, 30, 12),
    "valley-in-80": partial(placed, valley, 80, 4),
    "blocks-30": partial(blocks, [2, 3, 4, 3, 2, 4, 3, 2, 4, 3]),
}
HELD_BACK: Suite = {
    "griewank-50": partial(placed, griewank, 50, 600, turn=True),
    "dixon-price-25": partial(placed, dixon_price, 25, 10),
    "powers-30": partial(placed, powers, 30, 8, turn=True),
    "running-sums-40": partial(placed, running_sums, 40, 10),
    "schaffer-20": partial(placed, schaffer, 20, 10),
    "well-in-60": partial(placed, well, 60, 2),
    "cones-32": partial(blocks, [4] * 8, formula=soft_cone),
}
NOISY: Suite = {f"noisy-{n}": partial(noisy, n) for n in ("levy-30", "ridge-25", "blocks-30")}
GROUPED: Suite = {
    "pairs-24": partial(blocks, [2] * 12),
    "triples-36": partial(blocks, [3] * 12),
    "fives-40": partial(blocks, [5] * 8),
    "uneven-28": partial(blocks, [2, 3, 4, 5] * 2),
    "cone-triples-30": partial(blocks, [3] * 10, formula=soft_cone),
}
WIDE: Suite = {"levy-1000": partial(placed, levy, 1000, 20)}
