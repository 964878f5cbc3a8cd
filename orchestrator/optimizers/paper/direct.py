"""DIRECT on the objective itself."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.acquisition.direct import rounds
from orchestrator.errors import UserError
from orchestrator.optimizers.protocol import Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.space import Space


@dataclass(frozen=True)
class Direct:
    """Replays the search against the trials so far, up to its first untried point."""

    name: ClassVar[str] = "direct"

    def start(self, space: Space, seed: int) -> None:
        if space.constraints:
            raise UserError("the optimizer 'direct' cannot take constraints: use another")

    def suggest(self, request: Request) -> Suggestion:
        domain, losses, state = request.space.domain, request.losses.copy(), request.state
        # A failure counts as the worst loss when it was first seen, so that the replay is stable.
        failures = dict(state.get("failures", {}))
        for trial in np.flatnonzero(request.failed):
            worst = float(request.losses[request.done].max()) if request.done.any() else 1e100
            losses[trial] = failures.setdefault(str(trial), worst)
        state = state | {"failures": failures}
        counted = request.done | request.pending | request.failed
        known = dict(zip(map(_key, request.points[counted]), losses[counted], strict=True))
        search = rounds(domain.dim)
        points, visited = next(search), 0
        while visited <= 20 * len(known) + 1000:  # on a grid, many boxes share one point
            keys = [_key(point) for point in domain.snap(points)]
            for point, key in zip(points, keys, strict=True):
                if key not in known:
                    return Suggestion(point, state)
            values = np.array([known[key] for key in keys])
            if np.isnan(values).any():
                break
            points, visited = search.send(values.clip(-1e100, 1e100)), visited + len(points)
        reason = "DIRECT has no untried point until more trials finish, so this one is random"
        return Suggestion(random_point(domain, request.rng()), state, fallback=reason)


def _key(point: np.ndarray) -> bytes:
    """Equal for a point and for that point after a trip through parameter values."""
    return point.round(9).tobytes()
