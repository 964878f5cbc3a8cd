"""The limit `each`, which every workload's value must keep.

To the rest of the package it is one more limit, on a metric that is derived from a trial's parts:
the largest share by which a workload exceeds its cap.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from orchestrator.errors import UserError
from orchestrator.problem.limits import Limit, parse
from orchestrator.trial import Part, Trial

EXCESS = "workload_excess"  # the derived metric
_FALSE_ALARMS = 0.05  # the chance that noise rejects a setting which is the same as the defaults
_EXACT_RUNS, NOISY_RUNS = 2, 3  # of the defaults


@dataclass(frozen=True)
class _ExcessLimit(Limit):
    text: str

    def describe(self, default: float) -> str:
        return f"each workload {self.text}"


@dataclass(frozen=True)
class Caps:
    """The arrays are by workload. They hold values, and not losses."""

    names: Sequence[str]
    metric: str  # the first objective
    allowed: np.ndarray  # the worst that keeps the limit, with the allowance for noise
    scales: np.ndarray  # of an excess. They are negative if the limit is a lower one

    def worst(self, parts: Mapping[str, Part]) -> tuple[str, float]:
        """Of the workloads that have a value, the one with the largest excess; and that excess."""
        values = [
            parts[name].of_metric(self.metric) if name in parts else None for name in self.names
        ]
        excess = (np.array(values, dtype=float) - self.allowed) / self.scales
        place = int(np.nan_to_num(excess, nan=-np.inf).argmax())
        return self.names[place], float(excess[place])


@dataclass(frozen=True)
class Each:
    text: str  # as the user wrote it
    limit: Limit

    @classmethod
    def of(cls, given: Any) -> "Each":
        try:
            (limit,) = parse([f"each {given}"])
        except ValueError:
            limit = None
        if limit is None or not str(given).lstrip().startswith(("<", ">")):
            raise UserError(
                "each must be one bound, like '<= 1.02 * default', '>= 0.98 * default' or "
                f"'<= 200'; not {given!r:.100}"
            )
        return cls(given.strip(), limit)

    @property
    def is_relative(self) -> bool:
        return bool(self.limit.factor)

    @property
    def excess_limit(self) -> Limit:
        return _ExcessLimit(EXCESS, upper=True, strict=False, factor=0, offset=0, text=self.text)

    def caps(self, names: Sequence[str], metric: str, baseline: Trial | None) -> Caps | None:
        """None while they wait for the defaults' result. `baseline` is from `pooled`."""
        sign = 1 if self.limit.upper else -1
        if not self.is_relative:
            bounds = np.full(len(names), self.limit.bound(math.nan))
            return Caps(
                names, metric, bounds, sign * np.full(len(names), abs(self.limit.offset) or 1)
            )
        if baseline is None:
            return None
        runs = np.array([_runs_of(baseline.parts[name], metric) for name in names])
        defaults = np.array([baseline.parts[name].of_metric(metric) for name in names], dtype=float)
        bounds = np.array(list(map(self.limit.bound, defaults.tolist())))
        sizes = np.abs(runs).mean(1)
        sizes[sizes == 0] = 1

        # A bound moves only as far as an unchanged workload needs, to keep it in spite of noise.
        slack = np.maximum(sign * (bounds - defaults), 0)
        allowance = np.maximum(sizes * _reach_of_noise(runs / sizes[:, None]) - slack, 0)
        return Caps(names, metric, bounds + sign * allowance, sign * sizes)


def _runs_of(part: Part, metric: str) -> list[float | None]:
    return [run[metric] for run in part.repeats if metric in run] or [part.of_metric(metric)]


def _reach_of_noise(runs: np.ndarray) -> np.ndarray:
    """From (workloads, runs): how far another run of each may lie beyond their mean.

    It is Student's interval of prediction, with Bonferroni's correction for the workloads.
    """
    workloads, count = runs.shape
    if count < 2:
        return np.zeros(workloads)
    own = (runs - runs[:, :1]).var(1, ddof=1)
    # So few runs may agree by luck, so only a workload that repeats exactly is trusted to be quiet.
    variances = np.where(own > 0, np.maximum(own, own.mean()), 0)
    quantile = scipy.special.stdtrit(workloads * (count - 1), 1 - _FALSE_ALARMS / workloads)
    return quantile * np.sqrt(variances * (1 + 1 / count))


def runs_wanted(runs: Sequence[Trial], names: Sequence[str], metric: str) -> int:
    """How often the defaults are run: twice, and once more if those two differ."""
    results = {
        tuple(run.parts[name].of_metric(metric) for name in names) for run in runs[:_EXACT_RUNS]
    }
    return NOISY_RUNS if len(results) > 1 else _EXACT_RUNS


def pooled(runs: Sequence[Trial], names: Sequence[str], metric: str) -> Trial:
    """The first run of the defaults. Each of its parts has the runs as repeats, and their mean."""
    parts = dict(runs[0].parts)
    for name in names:
        values = np.array([run.parts[name].of_metric(metric) for run in runs], dtype=float)
        mean = float(values.mean().clip(values.min(), values.max()))
        first = parts[name]
        parts[name] = replace(
            first,
            value=None if first.value is None else mean,
            metrics=first.metrics | ({metric: mean} if metric in first.metrics else {}),
            repeats=tuple({metric: value} for value in values.tolist()),
        )
    return replace(runs[0], parts=parts)
