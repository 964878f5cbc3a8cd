"""A study's trials, also as arrays. Taking in one more costs the same however many there are."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.scores import Scores
from orchestrator.problem.versions import Versions
from orchestrator.space.space import Params
from orchestrator.stopping.curve import Curve
from orchestrator.stopping.curves import Curves
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.trial import Trial

_BATCH = 500  # trials that are encoded at once
_SPREAD_FROM = 200  # of the latest trials


def _with_room(rows: np.ndarray, count: int) -> np.ndarray:
    """It grows by a share, so that copying takes constant time for each trial."""
    return rows if count <= len(rows) else np.resize(rows, (count + count // 4, rows.shape[1]))


class History:
    def __init__(
        self, problem: Problem, trials: Iterable[Trial] = (), versions: Versions | None = None
    ) -> None:
        self.problem, self.versions = problem, versions or Versions()
        self.trials: list[Trial] = []  # by id
        self.pending: set[int] = set()
        self.checks: set[int] = set()  # the trials of `confirm` and `simplify`
        self.outdated: set[int] = set()
        self.imports: set[int] = set()  # the imported results that count
        self.own_results = 0  # the search's results that count and were not imported
        self.ignored = 0  # outdated results
        self._by_setting: dict[str, list[int]] = defaultdict(list)
        self._repeated: set[str] = set()  # the settings with several trials
        self.mutex = threading.RLock()  # other threads may read a study during a suggestion
        self.baseline: Trial | None = None  # the first result at the defaults, if a limit needs it
        self._stale: set[int] = set()  # the arrays wait until they are asked for
        self._at: dict[int, list[int]] = defaultdict(list)  # the trials at each point's hash
        self._points = np.empty((0, problem.space.domain.dim))
        self._losses = np.empty((0, len(problem.goal.outcomes)))
        self._encoded = 0
        self._strays: dict[int, Params] = {}  # the values of the trials outside the space
        self._outside: dict[int, bool] = {}
        self.curves = Curves(problem)
        self.update(trials)

    def update(self, changed: Iterable[Trial]) -> None:
        """Takes new and changed trials, in order of id, and says of each whether it is feasible."""
        changed = list(map(self.versions.marked, changed))
        for trial in changed:
            self._take(trial)
        if not self.baseline:
            results = (t for t in changed if t.status == "done" and not t.outdated)
            found = list(filter(self.problem.is_baseline, results))
            self.baseline = min(found, key=lambda trial: trial.iteration or 0, default=None)
            changed = list(self.trials) if found else changed
        for trial in (t for t in changed if t.status == "done" and not t.outdated):
            feasible = self.problem.goal.meets(trial, self.baseline)
            self.trials[trial.id] = replace(trial, feasible=feasible)

    def _take(self, trial: Trial) -> None:
        if trial.id > len(self.trials):
            raise ValueError(f"trial {len(self.trials)} is missing: ids must count from 0")
        if trial.id == len(self.trials):
            self._by_setting[trial.params_json].append(trial.id)
            if len(self._by_setting[trial.params_json]) > 1:
                self._repeated.add(trial.params_json)
        self.trials[trial.id : trial.id + 1] = [trial]
        self._stale.add(trial.id)
        (self.pending.add if trial.status == "pending" else self.pending.discard)(trial.id)
        (self.outdated.add if trial.outdated else self.outdated.discard)(trial.id)
        if trial.curve:
            self.curves.by_trial[trial.id] = Curve(list(trial.curve), list(trial.curve.values()))
        if trial.check:
            self.checks.add(trial.id)
        elif trial.status == "done":
            self._count_result(trial)

    def _count_result(self, trial: Trial) -> None:
        if trial.outdated:
            self.ignored += 1
        elif trial.imported:
            self.imports.add(trial.id)
        else:
            self.own_results += 1

    def at(self, params_json: str) -> list[Trial]:
        """The trials of one setting."""
        return [self.trials[row] for row in self._by_setting.get(params_json, ())]

    def repeated(self) -> Iterator[list[Trial]]:
        """The results that count, for each setting that has several trials."""
        for key in self._repeated:
            yield [trial for trial in self.at(key) if trial.status == "done" and not trial.outdated]

    def pools(self) -> Iterator[list[int]]:
        """The trials whose results are averaged. An import gives way to what was measured here."""
        for results in self.repeated():
            searched = [trial for trial in results if not trial.check]
            pool = [trial for trial in searched if not trial.imported] or searched
            if len(pool) > 1:
                yield [trial.id for trial in pool]

    def reruns_differ(self) -> bool | None:
        """Whether a setting has given different results here. None if none has given two."""
        outcomes, samples = list(self.problem.goal.outcomes), list[list[Any]]()
        for results in self.repeated():
            samples.append([self.problem.goal.losses(t) for t in results if not t.imported])
        for trial in (trial for trial in self.trials[-_SPREAD_FROM:] if not trial.outdated):
            samples.append([[repeat.get(name) for name in outcomes] for repeat in trial.repeats])
        samples = [sample for sample in samples if len(sample) > 1]
        if not samples:
            return None
        return any(result != sample[0] for sample in samples for result in sample)

    def is_outside(self, row: int) -> bool:
        if row not in self._outside:
            self._outside[row] = bool(self.problem.outside(self.trials[row]))
        return self._outside[row]

    def scores(self) -> Scores:
        """An outdated trial has none."""
        count, goal = len(self.trials), self.problem.goal
        self._losses = _with_room(self._losses, count)
        for row in self._stale:
            self._losses[row] = np.nan if row in self.outdated else goal.losses(self.trials[row])
        self._stale = set()
        return Scores(self._losses[:count].copy(), goal.bounds(self.baseline), goal.worst)

    def _counted(self) -> list[Trial]:
        return [t for t in self.trials if not t.outdated] if self.outdated else self.trials

    def errors(self) -> np.ndarray | None:
        """(trials, outcomes): standard errors of means over repeats, or NaN. None without any."""
        names = list(self.problem.goal.outcomes)
        if not (repeated := [trial for trial in self.trials[-_SPREAD_FROM:] if trial.repeats[1:]]):
            return None
        errors = np.full((len(self.trials), len(names)), np.nan)
        for trial in (trial for trial in repeated if not trial.outdated):
            results = [[own.get(name, np.nan) for name in names] for own in trial.repeats]
            errors[trial.id] = np.std(results, 0, ddof=1) / len(results) ** 0.5
        return errors

    def forecast_scores(self) -> Scores:
        """The same, with a forecast for the objective of each stopped trial."""
        scores = self.scores()
        for row, loss in self.curves.final_losses(self._counted(), scores).items():
            scores.losses[row, 0] = loss
        return replace(scores)  # which forgets what was feasible

    def should_stop(self, trial: Trial, rule: EarlyStopping) -> bool:
        curves, curve = self.curves, self.curves.of(trial.id)
        if rule.has_diverged(curve):
            return True
        is_rerun = trial.chosen_by in ("check", "recheck")
        if not rule.is_due(curve) or is_rerun or self.problem.is_baseline(trial):
            return False
        forecast = curves.forecast(self._counted(), self.scores())
        if not (forecast and curves.has_rival):
            return False
        if not rule.is_hopeless(curves.levels(trial), curves.steps, forecast):
            return False
        steps, values = curve.finite()
        return not rule.is_starting_slowly(steps, curves.objective.loss(values), forecast.lead[-1])

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points, which are pending, and which lie outside the space."""
        self._points, space = (
            _with_room(self._points, count := len(self.trials)),
            self.problem.space,
        )
        strays = len(self._strays)
        for first in range(self._encoded, count, _BATCH):
            fitting: dict[int, Params] = {}
            for trial in self.trials[first : first + _BATCH]:
                kind = self._strays if self.problem.outside(trial) else fitting
                kind[trial.id] = self.problem.view(trial)
            self._points[list(fitting)] = space.encode_flat(list(fitting.values()))
            for row in fitting:
                self._at[hash(self._points[row].tobytes())].append(row)
        if len(self._strays) > strays:
            self._points[list(self._strays)] = space.locate(list(self._strays.values()))
        self._encoded, points = count, self._points[:count]
        points.flags.writeable, (pending, outside) = False, np.zeros((2, count), dtype=bool)
        pending[list(self.pending - self.outdated)], outside[list(self._strays)] = True, True
        return points, pending, outside

    def lacks_baseline(self) -> bool:
        """Whether a limit needs the defaults' result, and no trial is about to give it."""
        rows = self.pending - self.outdated
        waiting = (self.problem.is_baseline(self.trials[row]) for row in rows)
        return self.problem.goal.relative and not self.baseline and not any(waiting)

    def is_new(self, params: Params, forgiven: int) -> bool:
        """As of the last `arrays`. Failures before the trial `forgiven` count as untried."""
        same = self._at.get(hash(self.problem.space.encode(params).tobytes()), ())
        counted = (self.trials[row] for row in same if row not in self.outdated)
        return all(trial.id < forgiven and trial.status == "failed" for trial in counted)
