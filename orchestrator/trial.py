"""A trial, and what came of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite

MAX_METRICS = 1_000


@dataclass(frozen=True, repr=False)
class Trial:
    id: int
    params_json: str
    status: str = "pending"  # then "done" or "failed"
    value: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None  # why it failed
    owner: str = field(default="ask", compare=False)  # "runner", "ask" or "add"
    iteration: int | None = field(default=None, compare=False)  # its place in order of finishing
    partition_id: int | None = field(default=None, compare=False)
    notes: dict[str, Any] = field(default_factory=dict, compare=False)  # the optimiser's
    worker: str | None = field(default=None, compare=False)
    started: float | None = field(default=None, compare=False)  # seconds since 1970
    finished: float | None = field(default=None, compare=False)
    dir: Path | None = field(default=None, compare=False)  # for its files, while it runs

    @cached_property
    def params(self) -> dict[str, Any]:
        """The values by name. A vector is an array."""
        return {
            name: _array(value) if isinstance(value, list) else value
            for name, value in json.loads(self.params_json).items()
        }

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, {self.status}, value={self.value}, params={self.params})"


def _array(entries: list[Any]) -> np.ndarray:
    return np.array(entries, dtype=object if len(set(map(type, entries))) > 1 else None)


@dataclass(frozen=True)
class Outcome:
    """A value, or the reason that there is none."""

    value: float | None = None
    error: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    worker: str | None = None
    started: float | None = None
    finished: float | None = None


def judge(result: Any, metric: str | None) -> Outcome:
    """Reads what an objective returned: a number, or a mapping of named numbers."""
    metrics = {}
    if isinstance(result, Mapping):
        if len(result) > MAX_METRICS:
            return Outcome(error=f"the result has over {MAX_METRICS:,} entries, which is the limit")
        metrics = {str(k): v for k, entry in result.items() if (v := _finite(entry)) is not None}
        try:
            result = _entry(result, metric)
        except UserError as error:
            return Outcome(error=str(error), metrics=metrics)
    if (value := _finite(result)) is None:
        return Outcome(error=f"the result is not a finite number: {result!r:.200}", metrics=metrics)
    return Outcome(value, metrics=metrics)


def told(result: Any, metric: str | None) -> Outcome:
    """As `judge`, for a caller who can correct a mistyped name and tell again."""
    if isinstance(result, Mapping):
        _entry(result, metric)
    return judge(result, metric)


def _entry(result: Mapping[Any, Any], metric: str | None) -> Any:
    key = metric or (next(iter(result)) if len(result) == 1 else "value")
    if key not in result:
        advice = f"no entry {metric!r}" if metric else "several entries: set `metric`"
        raise UserError(f"the result {list(result)} has {advice}")
    return result[key]


def _finite(value: Any) -> float | None:
    if getattr(value, "ndim", None) == 0:  # a scalar of NumPy or of a tensor library
        value = value.item()
    return float(value) if is_finite(value) else None
