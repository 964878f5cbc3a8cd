"""What a related study teaches, in a form that is small and quick to use."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.problem.related import Placed
from orchestrator.space.space import Space

METHOD = 1  # of `learn`. A stored lesson of another method is learned again


@dataclass(frozen=True, kw_only=True)
class Lesson:
    name: str
    leaders: np.ndarray  # (points, columns): the source's best points, the best first

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "leaders": self.leaders.tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Lesson":
        return cls(name=stored["name"], leaders=np.array(stored["leaders"]))


class Classroom(NamedTuple):
    """What the fits of all sources share."""

    space: Space
    seed: int


def learn(classroom: Classroom, source: Placed) -> Lesson:
    """It is pure, so it can go through a `FanOut`. It takes up to a few seconds."""
    order = np.argsort(source.losses[:, 0], kind="stable")
    return Lesson(name=source.name, leaders=source.points[order[:3]].clip(0, 1))


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How far today's results bear out a lesson. It is plain JSON."""

    name: str  # the lesson's
    results: int  # of today's, on which this rests
    chance: float  # that the source helps to predict today's results; near 0.5 at first
    correlation: float | None  # of its predictions with them, by rank; None while they are few
    reversed: bool  # its direction was unknown, and its higher values proved to be the better
    disputed: list[str]  # the parameters whose effect today differs from that in the source
