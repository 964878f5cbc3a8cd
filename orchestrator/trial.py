"""A trial, and what came of it."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True, repr=False)
class Trial:
    id: int
    params_json: str
    status: str = "pending"  # then "done" or "failed"
    value: float | None = None  # with several objectives it is None, and `metrics` has them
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
    feasible: bool | None = field(default=None, compare=False)  # by the outcome constraints

    @cached_property
    def params(self) -> dict[str, Any]:
        """The values by name. A vector is an array."""
        return {
            name: _array(value) if isinstance(value, list) else value
            for name, value in json.loads(self.params_json).items()
        }

    def copy(self) -> "Trial":
        """One that shares nothing that could be changed."""
        return replace(self, metrics=dict(self.metrics), notes=dict(self.notes))

    def __repr__(self) -> str:
        status = self.status + (", infeasible" if self.feasible is False else "")
        several = self.status == "done" and self.value is None
        result = f"metrics={self.metrics}" if several else f"value={self.value}"
        return f"Trial(id={self.id}, {status}, {result}, params={self.params})"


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

    @property
    def status(self) -> str:
        return "done" if self.error is None else "failed"
