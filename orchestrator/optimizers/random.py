"""Random search."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.optimizers.protocol import Request, Suggestion
from orchestrator.space.domain import Domain
from orchestrator.space.feasible import project

_DRAWS = 200  # before the feasible points count as too rare to hit
_WALK = 300  # steps at most: ten for each column mix the walk well enough


def random_point(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Uniform over the feasible points or, if those are too rare to hit, a walk among them."""
    draws = rng.random((_DRAWS if domain.constrained else 1, domain.dim))
    if (feasible := domain.feasible(draws)).any():
        return draws[feasible.argmax()]
    point = project(domain, draws[0])
    if point is None:
        return draws[0]
    for _ in range(min(10 * domain.dim, _WALK)):  # two columns at a time, as far as fits
        moves, columns = np.tile(point, (32, 1)), rng.integers(domain.dim, size=2)
        moves[:, columns] += rng.normal(size=(32, 2)) * np.geomspace(0.5, 1e-3, 32)[:, None]
        inside = domain.feasible(moves) & (moves.clip(0, 1) == moves).all(1)
        point = moves[inside.argmax()] if inside.any() else point
    return point


@dataclass(frozen=True)
class Random:
    name: ClassVar[str] = "random"

    def suggest(self, request: Request) -> Suggestion:
        return Suggestion(random_point(request.space.domain, request.rng()))
