"""Tries the best points of related studies, as soon as a study has them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from orchestrator.optimizers.auto.related.guidance import Guidance
from orchestrator.optimizers.protocol import Request

_KEY = "opening"  # in the optimiser's state


@dataclass(frozen=True, kw_only=True)
class Opening:
    """How far that has come. It is plain JSON."""

    waits: bool = False  # for the defaults, which come first
    lessons: list[str] = field(default_factory=list)  # that it has seen, by name
    left: int = 0  # points still to try
    # A constraint may move a point before it is tried, so this has a digest of each as given.
    given: list[float] = field(default_factory=list)

    @classmethod
    def taken_from(cls, request: Request) -> tuple["Opening", Request]:
        """The opening in the request's state, and the request without it."""
        state = dict(request.state)
        first = {"waits": bool(request.space.defaults) and not state}
        return cls(**state.pop(_KEY, first)), replace(request, state=state)

    def stored_in(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | {_KEY: vars(self)}

    def next_point(self, guidance: Guidance) -> tuple[np.ndarray | None, "Opening"]:
        """A source's leader, if it is the turn of one; and the opening after that."""
        if self.waits:
            return None, Opening()
        request = guidance.request
        new = [lesson for lesson in request.lessons if lesson.name not in self.lessons]
        due = sum(reading.column == 0 for lesson in new for reading in lesson.readings)
        left = min(self.left + due, guidance.policy.related.opening)
        ended = replace(self, lessons=[lesson.name for lesson in request.lessons], left=0)
        if not left:
            return None, ended

        direction = np.random.default_rng(0).random(request.space.domain.dim)
        counted = request.points[request.done | request.pending | request.failed]
        known = np.concatenate([counted @ direction, self.given])
        for point in guidance.leaders:
            digest = float(point @ direction)
            if not np.isclose(known, digest, rtol=0, atol=1e-9).any():
                return point, replace(ended, left=left - 1, given=[*self.given, digest])
        return None, ended
