"""What a trial gains over the defaults on each workload."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from orchestrator.analysis.checked import latest_confirmations
from orchestrator.analysis.workloads.grid import Grid, losses_of
from orchestrator.engine.checks.gains import Gain
from orchestrator.engine.reference import Reference
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Objective
from orchestrator.trial import Trial

_ROUNDING = 1e-9  # of a value


@dataclass(frozen=True, kw_only=True)
class WorkloadGain:
    """In the objective's units, and positive when the trial is better."""

    workload: str
    value: float
    default: float
    gain: float
    low: float | None = None  # with 95% confidence; None while no setting has run twice
    high: float | None = None

    @property
    def share(self) -> float | None:
        """Of the defaults' value. None unless both values have one sign."""
        return self.gain / abs(self.default) if self.value * self.default > 0 else None

    @property
    def is_worse(self) -> bool:
        """Beyond the noise, if that is known."""
        most = self.gain if self.high is None else self.high
        return most < -_ROUNDING * abs(self.default)

    @property
    def is_better(self) -> bool:
        least = self.gain if self.low is None else self.low
        return least > _ROUNDING * abs(self.default)

    def amount(self, gain: float) -> str:
        """Writes a gain on this workload, as a share if it can."""
        return f"{gain:+.4g}" if self.share is None else f"{gain / abs(self.default):+.1%}"

    @property
    def interval(self) -> str:
        """It is empty if there is none to speak of."""
        if self.low is None or self.high is None:
            return ""
        low, high = self.amount(self.low), self.amount(self.high)
        return "" if low == high else f"{low} to {high}"

    def __str__(self) -> str:
        numbers = [f"{self.value:.6g} against {self.default:.6g}", self.interval]
        text = f"{self.amount(self.gain)} on {self.workload} ({'; '.join(filter(None, numbers))})"
        return f"{text}: WORSE" if self.is_worse else text


@dataclass(frozen=True, kw_only=True)
class Gains:
    """One trial's, in one objective."""

    objective: str
    over: str  # like `the defaults`
    source: str  # of the numbers, for people
    workloads: list[WorkloadGain]  # the least gain first

    @classmethod
    def of_check(cls, objective: str, found: Mapping[str, Gain], source: str) -> "Gains | None":
        workloads = [
            WorkloadGain(
                workload=name,
                value=gain.value,
                default=gain.default,
                gain=gain.gain,
                low=gain.low,
                high=gain.high,
            )
            for name, gain in found.items()
            if not np.isnan(gain.gain)
        ]
        if not workloads:
            return None
        return cls(
            objective=objective, over="the defaults", source=source, workloads=_ordered(workloads)
        )

    @property
    def worse(self) -> list[WorkloadGain]:
        return [found for found in self.workloads if found.is_worse]

    def __str__(self) -> str:
        better, worse = sum(found.is_better for found in self.workloads), len(self.worse)
        counts = f"{better} better and {worse} worse than {self.over}"
        if alike := len(self.workloads) - better - worse:
            counts += f", and {alike} with no clear change"
        return f"{counts}, by {self.source}"


def _ordered(workloads: list[WorkloadGain]) -> list[WorkloadGain]:
    return sorted(
        workloads, key=lambda found: (not found.is_worse, found.gain / (abs(found.default) or 1))
    )


class Comparison:
    """Compares a study's trials with its defaults."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._grids: dict[Objective, Grid] = {}

    @cached_property
    def _reference(self) -> Reference | None:
        return Reference.of(self.snapshot)

    def grid(self, objective: Objective) -> Grid:
        if objective not in self._grids:
            self._grids[objective] = Grid.of(self.snapshot, objective)
        return self._grids[objective]

    def gains(self, trial: Trial) -> list[Gains]:
        """For each objective. It is empty without workloads, or with nothing to compare."""
        if not self.snapshot.workloads or trial.outdated:
            return []
        objectives = self.snapshot.goal.objectives
        found = [self._by_search(trial, objective) for objective in objectives]
        found[0] = self._by_confirm(trial) or found[0]
        return list(filter(None, found))

    def _by_confirm(self, trial: Trial) -> Gains | None:
        for found in latest_confirmations(self.snapshot):
            if found.trial == trial.id:
                objective = self.snapshot.goal.objectives[0].name
                return Gains.of_check(objective, found.workloads, f"{found.pairs} pairs of reruns")
        return None

    def _by_search(self, trial: Trial, objective: Objective) -> Gains | None:
        reference = self._reference
        if reference is None:
            return None
        grid = self.grid(objective)
        losses = losses_of(trial.parts, grid.names, objective)
        defaults = losses_of(reference.parts, grid.names, objective)
        margins = _margins(grid, losses, defaults, runs=(len(trial.repeats) or 1, reference.runs))
        workloads = []
        for place in np.flatnonzero(~np.isnan(losses - defaults)):
            gain = float(defaults[place] - losses[place])
            margin = None if margins is None else float(margins[place])
            workloads.append(
                WorkloadGain(
                    workload=grid.names[place],
                    value=objective.value(float(losses[place])),
                    default=objective.value(float(defaults[place])),
                    gain=gain,
                    low=None if margin is None else gain - margin,
                    high=None if margin is None else gain + margin,
                )
            )
        if not workloads:
            return None
        source = "single results" if margins is None else "the search's results"
        return Gains(
            objective=objective.name,
            over=reference.name,
            source=source,
            workloads=_ordered(workloads),
        )


def _margins(
    grid: Grid, losses: np.ndarray, defaults: np.ndarray, *, runs: tuple[int, int]
) -> np.ndarray | None:
    """(workloads,): of the difference between two means of so many runs, with 95% confidence."""
    if grid.noise is None:
        return None
    units = [np.where(grid.scale.signs, means, grid.scale.ranges) for means in (losses, defaults)]
    error = grid.noise * np.hypot(units[0] / runs[0] ** 0.5, units[1] / runs[1] ** 0.5)
    return scipy.special.stdtrit(grid.freedom, 0.975) * error
