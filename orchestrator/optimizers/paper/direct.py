"""DIRECT on the objective itself."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.acquisition.direct import rounds
from orchestrator.errors import UserError
from orchestrator.optimizers.protocol import Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.domain import Domain
from orchestrator.space.space import Space

_HUGE = 1e100  # the largest loss that the search is given


@dataclass(frozen=True)
class Direct:
    """Replays the search against the trials so far, up to its first untried point."""

    name: ClassVar[str] = "direct"

    def start(self, space: Space, seed: int) -> None:
        if space.constraints:
            raise UserError("the optimizer 'direct' cannot take constraints: use another")

    def suggest(self, request: Request) -> Suggestion:
        domain = request.space.domain
        failures = _losses_of_failures(request)
        state = request.state | {"failures": failures}
        losses = request.losses.copy()
        for trial in np.flatnonzero(request.failed):
            losses[trial] = failures[str(trial)]
        tried = request.done | request.pending | request.failed
        known = dict(zip(map(_key, request.points[tried]), losses[tried], strict=True))

        point = _first_untried(domain, known)
        if point is not None:
            return Suggestion(point, state)
        reason = "DIRECT has no untried point until more trials finish, so this one is random"
        return Suggestion(random_point(domain, request.rng()), state, fallback=reason)


def _losses_of_failures(request: Request) -> dict[str, float]:
    """By trial. A failure keeps the worst loss when it was first seen, so the replay is stable."""
    worst = float(request.losses[request.done].max()) if request.done.any() else _HUGE
    failures = dict(request.state.get("failures", {}))
    for trial in np.flatnonzero(request.failed):
        failures.setdefault(str(trial), worst)
    return failures


def _first_untried(domain: Domain, known: dict[bytes, float]) -> np.ndarray | None:
    """None if the search must wait for a pending trial, or finds only tried points."""
    search = rounds(domain.dim)
    points = next(search)
    visited = 0
    while visited <= 20 * len(known) + 1000:  # on a grid, many boxes share one point
        keys = [_key(point) for point in domain.snap(points)]
        for point, key in zip(points, keys, strict=True):
            if key not in known:
                return point
        values = np.array([known[key] for key in keys])
        if np.isnan(values).any():
            return None
        visited += len(points)
        points = search.send(values.clip(-_HUGE, _HUGE))
    return None


def _key(point: np.ndarray) -> bytes:
    """Equal for a point and for that point after a trip through parameter values."""
    return point.round(9).tobytes()
