"""Random search."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from orchestrator.core.domain import Domain
from orchestrator.optimizers.protocol import Request, Suggestion, whole_space
from orchestrator.space.space import Space


def random_point(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Uniform over the feasible points, unless they are too rare to hit."""
    draws = rng.random((200 if len(domain.A) else 1, domain.dim))
    return draws[domain.feasible(draws).argmax()]


@dataclass(frozen=True)
class Random:
    name: ClassVar[str] = "random"

    def start(self, space: Space, seed: int) -> dict[str, Any]:
        return whole_space(space)

    def suggest(self, request: Request) -> Suggestion:
        return Suggestion(random_point(request.space.domain, request.rng()), request.state)
