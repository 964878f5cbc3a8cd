"""What an optimiser is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from orchestrator.space.space import Space

Partition = list[list[int]]  # groups of axes
FanOut = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], list[Any]]


def in_process(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    """The plain `FanOut`. `function` must be pure and top-level, so that Ray's can run it too."""
    return [function(shared, item) for item in items]


@dataclass(frozen=True)
class Request:
    """The trials so far, by id. Lower losses are better, whatever the study's direction."""

    space: Space
    points: np.ndarray  # (trials, columns), in the unit cube
    losses: np.ndarray  # NaN where a trial is pending or failed
    pending: np.ndarray
    state: dict[str, Any]  # what the last suggestion left
    seed: int
    fan_out: FanOut = in_process
    forgiven: int = 0  # failures before this trial say nothing about their points

    @property
    def done(self) -> np.ndarray:
        return ~np.isnan(self.losses)

    def rng(self) -> np.random.Generator:
        """The same numbers for the same seed and trial, wherever and whenever it is asked."""
        return np.random.default_rng([self.seed, len(self.points)])


@dataclass(frozen=True)
class Suggestion:
    point: np.ndarray  # the study moves it to the nearest valid point that is untried
    state: dict[str, Any] = field(default_factory=dict)  # JSON, stored with the trial
    notes: dict[str, Any] = field(default_factory=dict)  # its numbers go to MLflow


class Optimizer(Protocol):
    """A frozen dataclass of settings. It keeps nothing between suggestions."""

    name: ClassVar[str]

    def start(self, space: Space, seed: int) -> dict[str, Any]:
        """The first state, or an error if it cannot take the space.

        Every state has the key "partition".
        """

    def suggest(self, request: Request) -> Suggestion: ...


def whole_space(space: Space) -> dict[str, Any]:
    """The first state of a method that has one group."""
    return {"partition": [list(range(len(space.names)))]}
