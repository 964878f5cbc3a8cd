"""Random search."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.optimizers.protocol import Request, Suggestion
from orchestrator.space.domain import Domain
from orchestrator.space.feasible import project

_DRAWS = 200  # before the feasible points count as too rare to hit
_STEPS_PER_COLUMN = 10  # which mix a walk well enough
_MOST_STEPS = 300
_LENGTHS = np.geomspace(0.5, 1e-3, 32)[:, None]  # that a step tries, the longest first


def random_point(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Uniform over the feasible points or, if those are too rare to hit, a walk among them."""
    draws = rng.random((_DRAWS if domain.constrained else 1, domain.dim))
    feasible = domain.feasible(draws)
    if feasible.any():
        return draws[feasible.argmax()]
    start = project(domain, draws[0])
    return draws[0] if start is None else _walk(domain, start, rng)


def _walk(domain: Domain, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Moves two columns at a time, as far as keeps the point feasible."""
    for _ in range(min(_STEPS_PER_COLUMN * domain.dim, _MOST_STEPS)):
        columns = rng.integers(domain.dim, size=2)
        moves = np.tile(point, (len(_LENGTHS), 1))
        moves[:, columns] += rng.normal(size=(len(_LENGTHS), 2)) * _LENGTHS
        inside = domain.feasible(moves) & (moves.clip(0, 1) == moves).all(1)
        if inside.any():
            point = moves[inside.argmax()]
    return point


@dataclass(frozen=True)
class Random:
    name: ClassVar[str] = "random"

    def suggest(self, request: Request) -> Suggestion:
        return Suggestion(random_point(request.space.domain, request.rng()))
