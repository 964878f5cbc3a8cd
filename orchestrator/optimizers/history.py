"""A study's trials, indexed. Taking in one more costs the same however many there are."""

import copy
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from orchestrator.optimizers.lessons import Lesson
from orchestrator.optimizers.points import Points, with_room
from orchestrator.optimizers.races import Races
from orchestrator.problem import Problem, each
from orchestrator.problem.scores import Scores
from orchestrator.problem.versions import Versions
from orchestrator.stopping.curve import Track
from orchestrator.stopping.curves import Curves
from orchestrator.trial import AT_LEAST, Part, Status, Trial

LATEST = 200  # trials whose repeats tell of the noise


def _set_membership(members: set[int], member: int, is_in: bool) -> None:
    if is_in:
        members.add(member)
    else:
        members.discard(member)


class History:
    def __init__(
        self, problem: Problem, trials: Iterable[Trial] = (), versions: Versions | None = None
    ) -> None:
        self.problem = problem
        self.versions = versions or Versions()
        self.mutex = threading.RLock()  # other threads may tell results during a suggestion
        self.trials: list[Trial] = []  # by id
        self.order: list[int] = []  # the ids by iteration
        self.points = Points(problem)
        self.curves = Curves(problem)
        self.baseline: Trial | None = None  # the first result at the defaults, if a limit needs it
        self.baseline_runs: list[Trial] = []  # the results at the defaults that `each` goes by
        self.caps = problem.goal.caps(None)  # those of `each`
        self.races = Races()
        self.lessons: tuple[Lesson, ...] = ()  # of related studies; whoever holds those sets them

        self.pending: set[int] = set()
        self.checks: set[int] = set()  # the trials of `confirm` and `simplify`
        self.outdated: set[int] = set()
        self.revised: set[int] = set()  # the trials that got another part after they had ended
        self.bounded: set[int] = set()  # the trials that took too long, and have a bound
        self.imports: list[int] = []  # the imported results that count
        self.own_results = 0  # the search's results that count and were not imported
        self.ignored = 0  # outdated results
        self.repeated: set[str] = set()  # the settings with several trials, as `params_json`

        self._by_setting: dict[str, list[int]] = defaultdict(list)  # copies share it
        self._outside: dict[int, bool] = {}  # and this
        self._losses = np.empty((0, len(problem.goal.outcomes)))
        self._stale: set[int] = set()  # the rows of those that wait until they are asked for
        self.update(trials)

    def copy(self) -> "History":
        """One that no later update changes. It must not be updated itself."""
        self._update_losses()
        twin = copy.copy(self)
        lists = "trials", "order", "imports"
        for name in (*lists, "pending", "checks", "outdated", "bounded", "repeated"):
            setattr(twin, name, getattr(self, name).copy())
        twin._losses, twin._stale = self._losses.copy(), set()
        twin.mutex, twin.points = threading.RLock(), Points(self.problem)
        twin.curves = self.curves.copy()
        twin.races, twin.revised = self.races.copy(), self.revised.copy()
        return twin

    def update(self, changed: Iterable[Trial]) -> None:
        """Takes new and changed trials, in order of id, and says of each whether it is feasible."""
        changed = [self.versions.marked(trial) for trial in changed]
        self.revised.update(trial.id for trial in changed if self._has_iteration(trial.id))
        for trial in changed:
            self._take(trial)
        numbered = {
            trial.iteration: trial.id
            for trial in changed
            if trial.iteration is not None and trial.id not in self.revised
        }
        self.order += [numbered[iteration] for iteration in sorted(numbered)]

        to_judge = changed
        goal = self.problem.goal
        if goal.each and goal.each.is_relative:
            to_judge = list(self.trials) if self._pool_baseline(changed) else changed
        elif not self.baseline:
            self.baseline = self._baseline_among(changed)
            to_judge = list(self.trials) if self.baseline else changed
        for trial in to_judge:
            if trial.status == Status.DONE and not trial.outdated:
                self._judge(trial)

    def add_parts(self, trial_id: int, parts: Mapping[str, Part]) -> None:
        """Of a trial that is otherwise unchanged."""
        trial = self.trials[trial_id]
        self.trials[trial_id] = replace(trial, parts={**trial.parts, **parts})

    def _has_iteration(self, trial_id: int) -> bool:
        return trial_id < len(self.trials) and self.trials[trial_id].iteration is not None

    def _judge(self, trial: Trial) -> None:
        if self.caps:
            _, excess = self.caps.worst(trial.parts)
            trial = replace(trial, metrics=trial.metrics | {each.EXCESS: excess})
            self._stale.add(trial.id)
        feasible = self.problem.goal.meets(trial, self.baseline)
        self.trials[trial.id] = replace(trial, feasible=feasible)

    def _pool_baseline(self, changed: list[Trial]) -> bool:
        """Sets the caps by the search's first runs of the defaults. True if there is a new one."""
        goal = self.problem.goal
        results = (t for t in changed if t.status == Status.DONE and not (t.outdated or t.check))
        runs = [*self.baseline_runs, *filter(self.problem.is_baseline, results)]
        if goal.workloads is None or len(runs) == len(self.baseline_runs):
            return False
        runs.sort(key=lambda trial: trial.iteration or 0)
        runs = [trial for trial in runs if not trial.imported] or runs  # those ran elsewhere
        names, metric = goal.workloads.names, goal.objectives[0].name
        self.baseline_runs = runs[: each.runs_wanted(runs, names, metric)]
        self.baseline = each.pooled(self.baseline_runs, names, metric)
        self.caps = goal.caps(self.baseline)
        return True

    def _baseline_among(self, trials: list[Trial]) -> Trial | None:
        results = (trial for trial in trials if trial.status == Status.DONE and not trial.outdated)
        found = filter(self.problem.is_baseline, results)
        return min(found, key=lambda trial: trial.iteration or 0, default=None)

    def _take(self, trial: Trial) -> None:
        if trial.id > len(self.trials):
            raise ValueError(f"trial {len(self.trials)} is missing: ids must count from 0")
        if trial.id == len(self.trials):
            self._append(trial)
        self.trials[trial.id] = trial
        self._stale.add(trial.id)
        _set_membership(self.pending, trial.id, trial.status == Status.PENDING)
        _set_membership(self.outdated, trial.id, trial.outdated)
        if trial.status != Status.PENDING:
            self.races.note_ending(trial.id)
        runs: list[Trial | Part] = [trial, *trial.parts.values()]
        has_bound = trial.status != Status.DONE and any(AT_LEAST in run.metrics for run in runs)
        _set_membership(self.bounded, trial.id, has_bound)
        if trial.curves:
            self.curves.by_trial[trial.id] = Track.from_dict(trial.curves)
        if trial.check:
            self.checks.add(trial.id)
        elif trial.status == Status.DONE:
            self._count_result(trial)

    def _append(self, trial: Trial) -> None:
        self.trials.append(trial)
        alike = self._by_setting[trial.params_json]
        alike.append(trial.id)
        if len(alike) > 1:
            self.repeated.add(trial.params_json)

    def _count_result(self, trial: Trial) -> None:
        if trial.outdated:
            self.ignored += 1
        elif trial.imported:
            self.imports.append(trial.id)
        else:
            self.own_results += 1

    def at(self, params_json: str) -> list[Trial]:
        """The trials of one setting."""
        rows = self._by_setting.get(params_json, ())
        return [self.trials[row] for row in rows if row < len(self.trials)]

    def counted(self) -> list[Trial]:
        """Those that are not outdated."""
        if not self.outdated:
            return self.trials
        return [trial for trial in self.trials if not trial.outdated]

    def encoded(self) -> np.ndarray:
        """Every trial's point in the unit cube."""
        return self.points.of(self.trials)[0]

    def is_outside(self, row: int) -> bool:
        if row not in self._outside:
            self._outside[row] = bool(self.problem.outside(self.trials[row]))
        return self._outside[row]

    def _update_losses(self) -> None:
        self._losses = with_room(self._losses, len(self.trials))
        for row in self._stale:
            trial = self.trials[row]
            self._losses[row] = np.nan if trial.outdated else self.problem.goal.losses(trial)
        self._stale = set()

    def scores(self) -> Scores:
        """An outdated trial has none."""
        self._update_losses()
        goal = self.problem.goal
        losses = self._losses[: len(self.trials)].copy()
        return Scores(losses, goal.bounds(self.baseline), goal.worst)
