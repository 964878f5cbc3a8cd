"""Every setting's results on each workload, and their noise."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Objective
from orchestrator.problem.parts import workloads_of
from orchestrator.trial import Part, Status, Trial

_LATEST = 500  # settings
_POOLED = 2  # the noise of all workloads counts as so many runs of each one


@dataclass(frozen=True)
class Scale:
    """Makes workloads comparable. Where the losses have one sign, a gap is the log of a ratio."""

    signs: np.ndarray  # (workloads,): of the losses, or 0 where they differ
    ranges: np.ndarray  # (workloads,): of the losses, which is the unit where signs differ

    @classmethod
    def of(cls, losses: np.ndarray) -> "Scale":
        least = np.fmin.reduce(losses, initial=np.inf)
        most = np.fmax.reduce(losses, initial=-np.inf)
        return cls((least > 0) * 1 - (most < 0), np.where(most > least, most - least, 1))

    def levels(self, losses: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.signs, self.signs * np.log(np.abs(losses)), losses / self.ranges)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Of one objective."""

    objective: Objective
    names: tuple[str, ...]
    trials: list[Trial]  # the first of each setting, or its first whole one
    losses: np.ndarray  # (trials, workloads): the setting's means; NaN where it has not run
    scale: Scale
    noise: np.ndarray | None  # (workloads,): of one run, on that scale; None if none was repeated
    freedom: int  # of each of those

    @classmethod
    def of(cls, snapshot: Snapshot, objective: Objective) -> "Grid":
        names = workloads_of(snapshot.goal).names
        settings = _settings(snapshot)
        runs = [_runs(alike, names, objective) for alike in settings]
        scale = Scale.of(np.vstack([np.empty((0, len(names))), *runs]))
        noise, freedom = _noise([scale.levels(losses) for losses in runs if len(losses) > 1])
        return cls(
            objective=objective,
            names=names,
            trials=[min(alike, key=lambda t: t.status != Status.DONE) for alike in settings],
            losses=np.reshape([_means(losses) for losses in runs], (len(runs), len(names))),
            scale=scale,
            noise=noise,
            freedom=freedom,
        )


def losses_of(parts: dict[str, Part], names: tuple[str, ...], objective: Objective) -> np.ndarray:
    """(workloads,), with NaN where there is no result."""
    values = [parts[name].of_metric(objective.name) if name in parts else None for name in names]
    return objective.loss(np.array(values, dtype=float))


def _settings(snapshot: Snapshot) -> list[list[Trial]]:
    """The trials of the latest settings, and of any that has several."""
    by_setting = defaultdict(list)
    for trial in snapshot.history.counted():
        is_unproven = trial.imported and snapshot.ranking.has_own_results
        if trial.status in (Status.DONE, Status.STOPPED) and not is_unproven:
            by_setting[trial.params_json].append(trial)
    settings = list(by_setting.values())
    return [alike for alike in settings[:-_LATEST] if len(alike) > 1] + settings[-_LATEST:]


def _runs(alike: list[Trial], names: tuple[str, ...], objective: Objective) -> np.ndarray:
    """(runs, workloads): the losses of one setting. A part that was copied is no further run."""
    ids = {trial.id for trial in alike}
    rows = []
    for trial in alike:
        parts = {name: part for name, part in trial.parts.items() if part.copied_from not in ids}
        repeats = min((len(part.repeats) for part in parts.values()), default=0)
        for repeat in range(repeats):
            numbers = {name: Part(metrics=part.repeats[repeat]) for name, part in parts.items()}
            rows.append(losses_of(numbers, names, objective))
        if not repeats:
            rows.append(losses_of(parts, names, objective))
    return np.array(rows)


def _means(runs: np.ndarray) -> np.ndarray:
    counts = (~np.isnan(runs)).sum(0)
    return np.nansum(runs, 0) / np.where(counts, counts, np.nan)


def _noise(repeated: list[np.ndarray]) -> tuple[np.ndarray | None, int]:
    """From the (runs, workloads) of some settings. Each workload's leans on the others'."""
    freedoms = sum(np.maximum((~np.isnan(runs)).sum(0) - 1, 0) for runs in repeated)
    total = int(np.sum(freedoms))
    if not total:
        return None, 0
    squares = sum(np.nansum(np.square(runs - _means(runs)), 0) for runs in repeated)
    variances = (squares + _POOLED * np.sum(squares) / total) / (freedoms + _POOLED)
    return np.sqrt(variances), min(total, int(np.mean(freedoms)) + 4 * _POOLED)
