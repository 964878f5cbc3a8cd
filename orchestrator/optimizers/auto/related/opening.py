"""Tries the best points of related studies, as soon as a study has them."""

from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.optimizers.auto.related.guidance import Guidance
from orchestrator.optimizers.protocol import Request

_KEY = "opening"  # in the optimiser's state
Record = dict[str, Any]  # the lessons that have had their opening, and its points that are left


def take_record(request: Request) -> tuple[Record, Request]:
    """The record, and the request without it."""
    state = dict(request.state)
    record = state.pop(_KEY, {"lessons": [], "left": 0, "tried": []})
    return record, replace(request, state=state)


def with_record(state: dict[str, Any], record: Record) -> dict[str, Any]:
    return state | {_KEY: record}


def next_point(guidance: Guidance, record: Record) -> tuple[np.ndarray | None, Record]:
    """A leader to try, if it is the turn of one; and the new record."""
    request = guidance.request
    if request.space.defaults and len(request.points) == request.forgiven:
        return None, record  # the defaults come first
    new = [lesson for lesson in request.lessons if lesson.name not in record["lessons"]]
    due = sum(reading.column == 0 for lesson in new for reading in lesson.readings)
    left = min(record["left"] + due, guidance.policy.related.opening)
    record = record | {"lessons": [lesson.name for lesson in request.lessons], "left": 0}
    if not left:
        return None, record

    # A constraint may move a point before it is tried, so the record has the sums of those given.
    counted = request.points[request.done | request.pending | request.failed]
    direction = np.random.default_rng(0).random(request.space.domain.dim)
    known = np.concatenate([counted @ direction, record["tried"]])
    for point in guidance.leaders:
        key = float(point @ direction)
        if not np.isclose(known, key, rtol=0, atol=1e-9).any():
            return point, record | {"left": left - 1, "tried": [*record["tried"], key]}
    return None, record
