"""How far a study or a sweep has come, derived from what is stored."""

from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from orchestrator.analysis.front import Front, shared_reference
from orchestrator.analysis.regret import Regret
from orchestrator.errors import UserError
from orchestrator.problem.goal import NOISE_FREE
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.locks import is_running
from orchestrator.storage.sweep import Sweep, is_sweep
from orchestrator.trial import Trial

_RESULTS = "best_value", "simple_regret", "hypervolume", "front_size", "n_feasible"


class Progress:
    """Follows a study. Iteration i is the i-th trial to finish; its row uses no later one."""

    def __init__(self, ledger: Ledger, reference: np.ndarray | None = None) -> None:
        self.ledger, self.goal = ledger, ledger.goal
        self.trials: list[Trial] = []
        self.rows: list[dict[str, float]] = []
        self.partitions: dict[int, list[list[str]]] = {}
        self.front = Front(self.goal, reference)  # of several objectives
        self._best: float | None = None
        self._values: dict[int, list[float]] = {}  # of each setting
        self._regret = Regret()
        self._revision = -1
        self._baseline: Trial | None = None
        self._unjudged: list[Trial] = []  # they ended before the defaults did
        self._feasible = 0
        self._steps = {"steps": 0.0, "steps_saved": 0.0}

    def update(self) -> "Progress":
        changed, self._revision = self.ledger.store.since(self._revision)
        optimum, rule = self.ledger.store.metadata.optimum, self.ledger.stopping
        finished = {trial.iteration: trial for trial in changed if trial.iteration is not None}
        for _, trial in sorted(finished.items()):
            self.trials.append(trial)
            row = {key: value for key, value in trial.notes.items() if not isinstance(value, str)}
            row |= self._partition(trial.partition_id or 0)
            row |= self._result(trial, optimum) if trial.status == "done" else {}
            row |= self._work(trial, rule.max_step) if rule else {}
            self.rows.append(row | self._so_far(optimum))
        return self

    def _work(self, trial: Trial, max_step: float) -> dict[str, float]:
        last = 0 if trial.check else self.ledger.curves().of(trial.id).last_step
        self._steps["steps"] += last
        self._steps["steps_saved"] += max(max_step - last, 0) * (trial.status == "stopped")
        return self._steps

    def _partition(self, partition_id: int) -> dict[str, float]:
        if partition_id not in self.partitions:
            self.partitions[partition_id] = self.ledger.store.partition(partition_id)
        return {"partition_id": partition_id, "n_groups": len(self.partitions[partition_id])}

    def _result(self, trial: Trial, optimum: float | None) -> dict[str, float]:
        if not self._baseline and self.ledger.problem.is_baseline(trial):
            self._baseline = trial
        self._unjudged += [] if trial.check else [trial]
        while self._unjudged and (self._baseline or not self.goal.relative):
            if self.goal.meets(earlier := self._unjudged.pop(0), self._baseline):
                self._count(earlier, optimum)
        feasible = self.goal.meets(trial, self._baseline)
        row = {"feasible": float(feasible)} if self.goal.limits and feasible is not None else {}
        if trial.value is not None:
            row["value"] = trial.value
            feasible = feasible and not trial.check
            if feasible and optimum is not None:
                row["regret"] = self._regret.instantaneous
            elif feasible:
                row["gap_to_best"] = abs(trial.value - (self._best or 0))
        return row

    def _count(self, trial: Trial, optimum: float | None) -> None:
        """Takes in a feasible trial."""
        self._feasible, loss = self._feasible + 1, self.goal.objectives[0].loss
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
            row |= {"hypervolume": self.front.hypervolume, "front_size": len(self.front.losses)}
        if self._best is not None:
            row["best_value"] = self._best
            if optimum is not None:
                row["simple_regret"] = self._regret.simple
                row["cumulative_regret"] = self._regret.cumulative
        return row


def state_of(ledger: Ledger) -> str:
    """In one word. An "open" study has no objective of its own."""
    folder, metadata = ledger.store.folder, ledger.store.metadata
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
            found[name] = Progress(Ledger.open(sweep.folder / name)).update()
    for aims in {own.goal.objectives for own in found.values() if own.goal.several}:
        alike = {name: own for name, own in found.items() if own.goal.objectives == aims}
        reference = shared_reference(own.front for own in alike.values())
        found |= {name: Progress(own.ledger, reference).update() for name, own in alike.items()}
    return found


def sweep_table(sweep: Sweep) -> list[dict[str, Any]]:
    """A row for each study: its swept values, its state and its result."""
    table, followed = [], sweep_progress(sweep)
    for name, label in sweep.labels().items():
        row: dict[str, Any] = {"study": name, **label, "state": "unreadable"}
        if progress := followed.get(name):
            last = progress.rows[-1] if progress.rows else {}
            row |= {"state": state_of(progress.ledger), "trials": len(progress.rows)}
            row |= {key: last[key] for key in _RESULTS if key in last}
        table.append(row)
    return table
