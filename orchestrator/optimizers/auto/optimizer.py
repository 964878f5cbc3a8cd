"""Its settings, and its start-up design. The model takes over after that."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.errors import whole
from orchestrator.optimizers.groups import GroupNames, canonical, given_groups
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.space import Space

_INITIAL = 10  # trials before the first model, as in the paper
_RADIUS = 0.15  # how far they lie from the first, as a share of each range


def can_model(request: Request) -> bool:
    return request.done.sum() >= 3 and np.nanmin(request.losses) < np.nanmax(request.losses)


@dataclass(frozen=True, kw_only=True)
class Auto:
    """An additive model that learns its groups, and allows for what is not additive."""

    name: ClassVar[str] = "auto"
    groups: GroupNames = "learn"
    group_size: int = 6  # the most parameters in a learned group

    def start(self, space: Space, seed: int) -> Partition:
        whole("group_size", self.group_size, 1)
        fixed, free = given_groups(self.groups, space)
        return canonical(fixed + [[axis] for axis in free])

    def suggest(self, request: Request) -> Suggestion:
        domain, state = request.space.domain, request.state
        if len(request.points) - request.forgiven < _INITIAL:
            return Suggestion(_taking_turns(_initial_point(request), request), state)
        if not can_model(request):
            return Suggestion(_taking_turns(random_point(domain, request.rng()), request), state)
        from orchestrator.optimizers.auto import step  # slow to import

        try:
            groups = given_groups(self.groups, request.space)
            return step.suggest(request, *groups, int(self.group_size))
        except np.linalg.LinAlgError as error:
            reason = f"the model failed ({error}), so this point is random and the fit restarts"
            return Suggestion(random_point(domain, request.rng()), {}, {"fallback": reason})


def _initial_point(request: Request) -> np.ndarray:
    """The centre, then points near the first trial."""
    domain, rng = request.space.domain, request.rng()
    if len(request.points) == request.forgiven:
        return np.full(domain.dim, 0.5)
    centre = request.points[request.forgiven].clip(_RADIUS, 1 - _RADIUS)
    point = centre + rng.uniform(-_RADIUS, _RADIUS, domain.dim)
    point[domain.switches] = rng.random(domain.switches.sum())
    return point


def _taking_turns(point: np.ndarray, request: Request) -> np.ndarray:
    """The point with each choice at one of its least tried options."""
    one_hot, tried = request.space.domain.one_hot, request.points.sum(0)
    return np.where(one_hot, (point + tried.max() - tried) / (tried.max() + 1), point)
