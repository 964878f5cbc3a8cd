"""How far a study or a sweep has come, derived from what is stored."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from orchestrator.analysis.front import Front, reference_beyond
from orchestrator.analysis.regret import Regret
from orchestrator.engine.engine import snapshot_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.problem.goal import NOISE_FREE
from orchestrator.storage.locks import is_running
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep, is_sweep
from orchestrator.trial import Status, Trial

# An optimiser's note of one of these names goes under `notes/`.
_OURS = {
    *("value", "best_value", "regret", "simple_regret", "cumulative_regret", "gap_to_best"),
    *("feasible", "n_feasible", "hypervolume", "front_size", "partition_id", "n_groups"),
    *("steps", "steps_saved", "stopped_at", "objective_version"),
}


class Progress:
    """Follows a study. Iteration i is the i-th trial to finish.

    Its row uses no later trial, except in the reference point that all the hypervolumes share.
    Only results of today's objective, in today's space, can be the best so far.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._restart(snapshot)
        self.update(snapshot)

    def _restart(self, snapshot: Snapshot) -> None:
        self.snapshot, self.goal = snapshot, snapshot.goal
        self.trials: list[Trial] = []
        self.rows: list[dict[str, float]] = []
        self.partitions: dict[int, list[list[str]]] = {}
        self.front = Front(self.goal)  # of several objectives
        self._entrants: list[int] = []  # for each row, how many the front had by then
        self._best: float | None = None
        self._values: dict[int, list[float]] = {}  # of each setting
        self._regret = Regret()
        self._baseline: Trial | None = None
        self._unjudged: list[Trial] = []  # they ended before the defaults did
        self._feasible = 0
        self._steps = {"steps": 0.0, "steps_saved": 0.0}

    def update(self, snapshot: Snapshot) -> "Progress":
        """Takes a later snapshot of the same study."""
        if snapshot.epoch != self.snapshot.epoch:
            self._restart(snapshot)
        self.snapshot = snapshot
        self._read()
        if self.goal.several:
            self.measure(_reference([self]))
        return self

    @property
    def has_fixed_reference(self) -> bool:
        """Whether no later trial can change the hypervolume of a row."""
        stored = self.snapshot.metadata.hypervolume_reference
        return self.goal.several and bool(stored or np.isfinite(self.goal.worst).all())

    def measure(self, reference: np.ndarray) -> None:
        """Gives every row its hypervolume up to that point."""
        self.front.measure(reference)
        for row, entrants in zip(self.rows, self._entrants, strict=True):
            row["hypervolume"] = self.front.volumes[entrants]

    def _read(self) -> None:
        optimum, rule = self.snapshot.metadata.optimum, self.snapshot.stopping
        for trial_id in self.snapshot.history.order[len(self.trials) :]:
            trial = self.snapshot.trials[trial_id]
            self.trials.append(trial)
            row = self._notes(trial)
            row |= self._partition(trial.partition_id or 0)
            row |= self._result(trial, optimum) if trial.status == Status.DONE else {}
            row |= self._work(trial, rule.max_step) if rule else {}
            self.rows.append(row | self._so_far(optimum))
            self._entrants.append(len(self.front.entrants))

    def _notes(self, trial: Trial) -> dict[str, float]:
        numbers = {key: note for key, note in trial.notes.items() if not isinstance(note, str)}
        row = {f"notes/{key}" if key in _OURS else key: note for key, note in numbers.items()}
        if trial.stopped_at is not None:
            row["stopped_at"] = trial.stopped_at
        if len(self.snapshot.versions.every) > 1:
            row["objective_version"] = trial.objective_version
        return row

    def _work(self, trial: Trial, max_step: float) -> dict[str, float]:
        last = 0 if trial.check else self.snapshot.curves.of(trial.id).last_step
        self._steps["steps"] += last
        self._steps["steps_saved"] += max(max_step - last, 0) * (trial.status == Status.STOPPED)
        return self._steps

    def _partition(self, partition_id: int) -> dict[str, float]:
        if partition_id not in self.partitions:
            self.partitions[partition_id] = self.snapshot.partition(partition_id)
        return {"partition_id": partition_id, "n_groups": len(self.partitions[partition_id])}

    def _result(self, trial: Trial, optimum: float | None) -> dict[str, float]:
        if trial.outdated:
            return {} if trial.value is None else {"value": trial.value}
        if not self._baseline and self.snapshot.problem.is_baseline(trial):
            self._baseline = trial
        self._unjudged += [] if trial.check else [trial]
        while self._unjudged and (self._baseline or not self.goal.relative):
            if self.goal.meets(earlier := self._unjudged.pop(0), self._baseline):
                self._count(earlier, optimum)
        feasible = self.goal.meets(trial, self._baseline)
        row = {"feasible": float(feasible)} if self.goal.limits and feasible is not None else {}
        if trial.value is not None:
            row["value"] = trial.value
            feasible = feasible and not trial.check and not self.snapshot.problem.outside(trial)
            if feasible and optimum is not None:
                row["regret"] = self._regret.instantaneous
            elif feasible:
                row["gap_to_best"] = abs(trial.value - (self._best or 0))
        return row

    def _count(self, trial: Trial, optimum: float | None) -> None:
        """Takes in a feasible trial."""
        self._feasible, loss = self._feasible + 1, self.goal.objectives[0].loss
        if self.snapshot.problem.outside(trial):
            return
        if trial.value is None:
            self.front.add(trial)
            return
        (alike := self._values.setdefault(hash(trial.params_json), [])).append(trial.value)
        rivals: Any = map(fmean, self._values.values()) if alike[1:] else [trial.value, self._best]
        self._best = min((value for value in rivals if value is not None), key=loss)
        if optimum is not None:
            exact = trial.metrics.get(NOISE_FREE, trial.value)
            self._regret = self._regret.after(loss(exact), loss(optimum))

    def _so_far(self, optimum: float | None) -> dict[str, float]:
        row: dict[str, float] = {"n_feasible": self._feasible} if self.goal.limits else {}
        if self.goal.several:
            row["front_size"] = len(self.front.losses)
        if self._best is not None:
            row["best_value"] = self._best
            if optimum is not None:
                row["simple_regret"] = self._regret.simple
                row["cumulative_regret"] = self._regret.cumulative
        return row


def _reference(studies: list[Progress]) -> np.ndarray:
    """Of studies with the same objectives: the one that was fixed, or else one past them all."""
    for progress in studies:
        fixed = progress.snapshot.metadata.hypervolume_reference
        if fixed:
            return np.array(fixed)
    return reference_beyond([progress.front for progress in studies])


def _by_objectives(studies: Iterable[Progress]) -> list[list[Progress]]:
    """Those that have several, in groups whose hypervolumes compare."""
    groups = defaultdict(list)
    for progress in studies:
        if progress.goal.several:
            groups[progress.goal.objectives].append(progress)
    return list(groups.values())


def fix_references(studies: Iterable[Progress]) -> None:
    """Stores one reference point for good in studies that belong together, once they have one."""
    for group in _by_objectives(studies):
        reference = _reference(group)
        if not np.isfinite(reference).all():  # there is no feasible result yet
            continue
        for progress in group:
            store = Store(progress.snapshot.folder)
            if not store.metadata.hypervolume_reference:
                store.update(hypervolume_reference=reference.tolist())


def state_of(snapshot: Snapshot) -> str:
    """In one word. An "open" study has no objective of its own."""
    folder, metadata = snapshot.folder, snapshot.metadata
    if folder and is_running(folder):
        return "running"
    if metadata.ended:
        return metadata.ended.status
    if folder and is_sweep(folder.parent) and is_running(folder.parent):
        return "waiting"
    task = (metadata.config or {}).get("task", {})
    return "interrupted" if any(map(task.get, ("_target_", "function", "command"))) else "open"


def sweep_progress(sweep: Sweep) -> dict[str, Progress]:
    """Of each study that can be read. Those with the same objectives share a reference point."""
    found = {}
    for name in sweep.studies:
        with suppress(UserError):
            found[name] = Progress(snapshot_of(sweep.folder / name))
    for group in _by_objectives(found.values()):
        reference = _reference(group)
        for progress in group:
            progress.measure(reference)
    return found


def fix_sweep_references(folder: Path) -> None:
    """So that each study, opened alone, has the hypervolume that the sweep's table gives it."""
    fix_references(sweep_progress(Sweep(folder)).values())
