"""How far a study had come after each trial, derived from what is stored."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from orchestrator.analysis.front import Front, reference_beyond
from orchestrator.analysis.regret import Regret, regret_of
from orchestrator.analysis.workloads.race import Runs
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.scores import hypervolume
from orchestrator.trial import Status, Trial

Row = dict[str, float]

# The keys that a row can have. An optimiser's note of one of these names goes under `notes/`.
_RESERVED = {
    "value",
    "best_value",
    "gap_to_best",
    "regret",
    "simple_regret",
    "cumulative_regret",
    "feasible",
    "n_feasible",
    "hypervolume",
    "front_size",
    "partition_id",
    "n_groups",
    "cost",
    "total_cost",
    "steps",
    "steps_saved",
    "stopped_at",
    "runs",
    "runs_saved",
    "objective_version",
}


class Progress:
    """Follows a study. `rows[i]` has the numbers after `trials[i]`, the i-th trial to finish.

    A row uses no later trial, except in the reference point that all the hypervolumes share.
    Only results of today's objective, in today's space, can be the best so far.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._restart(snapshot)
        self.update(snapshot)

    def _restart(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.goal = snapshot.goal
        self.trials: list[Trial] = []
        self.rows: list[Row] = []
        self.partitions: dict[int, list[list[str]]] = {}  # by id
        self.front = Front(self.goal)  # of several objectives
        self._entrants: list[int] = []  # for each row, how many the front had had by then
        self._best: float | None = None
        self._values: dict[str, list[float]] = defaultdict(list)  # of each setting
        self._regret = Regret()
        self._baseline: Trial | None = None
        self._unjudged: deque[Trial] = deque()  # their limits wait for the defaults' result
        self._feasible = 0
        self._total_cost = 0.0
        self.runs = Runs(snapshot) if snapshot.workloads else None
        self._steps = 0.0
        self._steps_saved = 0.0

    def update(self, snapshot: Snapshot) -> "Progress":
        """Takes a later snapshot of the same study, and reads only the trials that are new."""
        has_new_cost = snapshot.costs.metric != self.snapshot.costs.metric
        if snapshot.epoch != self.snapshot.epoch or has_new_cost:
            self._restart(snapshot)
        self.snapshot = snapshot
        for trial_id in snapshot.history.order[len(self.trials) :]:
            self._add(snapshot.trials[trial_id])
        if self.goal.several:
            self.measure(shared_reference([self]))
        return self

    @property
    def has_fixed_reference(self) -> bool:
        """Whether no later trial can change the hypervolume of a row."""
        stored = self.snapshot.metadata.hypervolume_reference
        return self.goal.several and bool(stored or np.isfinite(self.goal.worst).all())

    @property
    def hypervolume(self) -> float:
        """Of today's front. It differs from the last row's once `confirm` has changed that."""
        if not self.snapshot.checks.confirmations():
            return self.front.hypervolume
        ranking = self.snapshot.ranking
        rows = [trial.id for trial in ranking.front()]
        return hypervolume(ranking.scores.objectives[rows], self.front.reference) if rows else 0.0

    def was_a_gain(self, trial: Trial) -> bool:
        """Whether a finished trial became the best, or entered the front."""
        place = trial.iteration or 0
        if self.goal.several:
            return self._entrants[place] > (self._entrants[place - 1] if place else 0)
        return trial.value is not None and trial.value == self.rows[place].get("best_value")

    def measure(self, reference: np.ndarray) -> None:
        """Gives every row its hypervolume up to that point."""
        self.front.measure(reference)
        for row, entrants in zip(self.rows, self._entrants, strict=True):
            row["hypervolume"] = self.front.volumes[entrants]

    def _add(self, trial: Trial) -> None:
        row = self._notes(trial)
        row |= self._partition(trial.partition_id or 0)
        if trial.status == Status.DONE:
            self._take_result(trial)
            row |= self._result(trial)
        if rule := self.snapshot.stopping:
            row |= self._work(trial, rule.max_step)
        row |= self._cost(trial)
        if self.runs:
            self.runs.add(trial)
            row |= {"runs": self.runs.made, "runs_saved": self.runs.saved}
        row |= self._so_far()

        self.trials.append(trial)
        self.rows.append(row)
        self._entrants.append(len(self.front.entrants))

    def _notes(self, trial: Trial) -> Row:
        row = {}
        for key, note in trial.notes.items():
            if not isinstance(note, str):
                row[f"notes/{key}" if key in _RESERVED else key] = note
        if trial.stopped_at is not None:
            row["stopped_at"] = trial.stopped_at
        if len(self.snapshot.versions.every) > 1:
            row["objective_version"] = trial.objective_version
        return row

    def _partition(self, partition_id: int) -> Row:
        if partition_id not in self.partitions:
            self.partitions[partition_id] = self.snapshot.partition(partition_id)
        return {"partition_id": partition_id, "n_groups": len(self.partitions[partition_id])}

    def _cost(self, trial: Trial) -> Row:
        costs = self.snapshot.costs
        amount = float(costs.amounts[trial.id])
        self._total_cost += float(costs.charges[trial.id])
        if not (costs.metric or costs.time_budget):
            return {}
        row = {"total_cost": self._total_cost}
        if not np.isnan(amount):
            row["cost"] = amount
        return row

    def _work(self, trial: Trial, max_step: float) -> Row:
        steps = 0 if trial.check else self.snapshot.curves.of(trial.id).last_step
        self._steps += steps
        if trial.status == Status.STOPPED:
            self._steps_saved += max(max_step - steps, 0)
        return {"steps": self._steps, "steps_saved": self._steps_saved}

    def _take_result(self, trial: Trial) -> None:
        """Under limits that refer to the defaults, no trial counts until those have a result."""
        if trial.outdated:
            return
        if not self._baseline and self.snapshot.problem.is_baseline(trial):
            self._baseline = trial
        if not trial.check:
            self._unjudged.append(trial)
        if self.goal.relative and not self._baseline:
            return
        while self._unjudged:
            waiting = self._unjudged.popleft()
            if self.goal.meets(waiting, self._baseline):
                self._take_feasible(waiting)

    def _take_feasible(self, trial: Trial) -> None:
        self._feasible += 1
        if self.snapshot.problem.outside(trial):
            return
        if trial.value is None:
            self.front.add(trial)
            return

        values = self._values[trial.params_json]
        values.append(trial.value)
        if len(values) > 1:  # a setting counts with its mean, so the best may have got worse
            rivals = [fmean(results) for results in self._values.values()]
        elif self._best is None:
            rivals = [trial.value]
        else:
            rivals = [trial.value, self._best]
        self._best = min(rivals, key=self.goal.objectives[0].loss)

        regret = regret_of(self.snapshot, trial)
        if regret is not None:
            self._regret = self._regret.after(regret)

    def _result(self, trial: Trial) -> Row:
        feasible = None if trial.outdated else self.goal.meets(trial, self._baseline)
        row: Row = {}
        if self.goal.limits and feasible is not None:
            row["feasible"] = float(feasible)
        if trial.value is None:
            return row
        row["value"] = trial.value
        if feasible and not trial.check and not self.snapshot.problem.outside(trial):
            row |= self._gap(trial.value)
        return row

    def _gap(self, value: float) -> Row:
        if self.snapshot.metadata.optimum is None:
            return {"gap_to_best": abs(value - (self._best or 0))}
        return {"regret": self._regret.instantaneous}

    def _so_far(self) -> Row:
        row: Row = {}
        if self.goal.limits:
            row["n_feasible"] = self._feasible
        if self.goal.several:
            row["front_size"] = len(self.front.losses)
        if self._best is not None:
            row["best_value"] = self._best
            if self.snapshot.metadata.optimum is not None:
                row["simple_regret"] = self._regret.simple
                row["cumulative_regret"] = self._regret.cumulative
        return row


def shared_reference(studies: Sequence[Progress]) -> np.ndarray:
    """Gives studies with the same objectives one point: a stored one, or else one past them all."""
    for progress in studies:
        if stored := progress.snapshot.metadata.hypervolume_reference:
            return np.array(stored)
    return reference_beyond([progress.front for progress in studies])
