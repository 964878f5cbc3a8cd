"""The workloads that one setting must serve, and the aggregate that makes one result of theirs."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.problem.each import Each
from orchestrator.trial import Word

MAX_WORKLOADS = 2_000
_LONGEST_NAME = 1_000


class Aggregate(Word):
    GEOMETRIC = "geometric"
    MEAN = "mean"
    WORST = "worst"

    def combine(self, losses: np.ndarray) -> np.ndarray:
        """Along the last axis. The plain mean stands in where there is no geometric one."""
        least, most = losses.min(-1), losses.max(-1)
        if self is Aggregate.WORST:
            return most
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            mean = losses.mean(-1)
            if self is Aggregate.GEOMETRIC:
                geometric = np.sign(most) * np.exp(np.log(np.abs(losses)).mean(-1))
                mean = np.where((least > 0) | (most < 0), geometric, mean)
        return np.clip(mean, least, most)  # against rounding and overflow

    def fault(self, values: Mapping[str, float]) -> str | None:
        """Why it cannot combine these values, by workload. None if it can."""
        if self is not Aggregate.GEOMETRIC or not values:
            return None
        first = next(iter(values))
        for name, value in values.items():
            if value == 0:
                return f"a geometric mean cannot take zero, which the workload {name!r} gave"
            if (value > 0) != (values[first] > 0):
                return (
                    f"a geometric mean cannot take mixed signs, but the workload {first!r} gave "
                    f"{values[first]:g} and {name!r} gave {value:g}"
                )
        return None


@dataclass(frozen=True)
class Workloads:
    """A study's are `goal.workloads`, which `Goal.of` takes. It is None if the study has none."""

    names: tuple[str, ...]
    aggregate: Aggregate = Aggregate.GEOMETRIC
    each: Each | None = None

    @classmethod
    def of(cls, names: Any, aggregate: Any = None, each: Any = None) -> "Workloads | None":
        """Reads the options `workloads`, `aggregate` and `each`, whose patterns are expanded."""
        aggregate = Aggregate.GEOMETRIC if aggregate is None else aggregate
        if aggregate not in list(Aggregate):
            raise UserError(f"aggregate must be geometric, mean or worst, not {aggregate!r:.100}")
        chosen = Aggregate(aggregate)
        if names is not None:
            return cls(_checked_names(names), chosen, None if each is None else Each.of(each))
        if each is not None or chosen is not Aggregate.GEOMETRIC:
            raise UserError(f"`{'aggregate' if each is None else 'each'}` needs `workloads`")
        return None

    def spec(self) -> dict[str, Any]:
        """Those options, as JSON."""
        each = self.each.text if self.each else None
        return {"workloads": list(self.names), "aggregate": str(self.aggregate), "each": each}

    @cached_property
    def places(self) -> dict[str, int]:
        """Each name's index."""
        return {name: place for place, name in enumerate(self.names)}

    def named(self, given: Any) -> str:
        """The name of the workload that the user means."""
        name = _as_text(given)
        if name not in self.places:
            raise unknown("workload", given, self.names)
        return str(name)


def _as_text(given: Any) -> str | None:
    """A path and a whole number are names too."""
    if isinstance(given, os.PathLike):
        given = os.fspath(given)
    is_name = isinstance(given, str | Integral) and not isinstance(given, bool)
    return str(given) if is_name else None


def _checked_names(given: Any) -> tuple[str, ...]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise UserError(f"workloads must be a list of names, not {given!r:.100}")
    entries = list(islice(given, MAX_WORKLOADS + 1))
    if not entries:
        raise UserError("the list of workloads is empty")
    if len(entries) > MAX_WORKLOADS:
        raise UserError(f"a study has at most {MAX_WORKLOADS:,} workloads")
    names = list(map(_checked_name, entries))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UserError(f"the workload {name!r} is listed {count} times")
    return tuple(sorted(names) if isinstance(given, Set) else names)


def _checked_name(given: Any) -> str:
    name = _as_text(given)
    is_plain = name and " ".join(name.split()).isprintable() and len(name.splitlines()) == 1
    if not (name and is_plain and name.strip() and len(name) <= _LONGEST_NAME):
        raise UserError(
            f"a workload's name must be one line of up to {_LONGEST_NAME:,} characters, "
            f"not {given!r:.100}"
        )
    return name
