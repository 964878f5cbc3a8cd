"""What `confirm` or `simplify` was given at its start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from orchestrator.space.space import Params


class Kind(StrEnum):
    CONFIRM = "confirm"
    SIMPLIFY = "simplify"


@dataclass(frozen=True, kw_only=True)
class Check:
    """Its fields are stored as JSON, under these names."""

    name: str  # like `confirm 1`, which its trials carry
    kind: Kind
    trial: int  # which found the winner
    winner: Params
    defaults: Params
    version: int  # of the space
    objective_version: int
    after: int  # how many trials the search had finished
    pairs: int = 0  # of reruns, for `confirm`
    default_before: Sequence[float] | None = None  # the defaults' objectives in the search
    winner_before: Sequence[float] | None = None  # and the winner's, both for `confirm`
    is_chosen: bool = False  # whether the user chose a trial that was not the single answer
    trials: int = 0  # at most, for `simplify`
    order: Sequence[str] = ()  # the axes, the most important first, for `simplify`

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Check":
        return replace(cls(**stored), kind=Kind(stored["kind"]))

    @property
    def size(self) -> int:
        """As the user gave it."""
        return self.pairs if self.kind is Kind.CONFIRM else self.trials
