"""A study's trials, also as arrays. Taking in one more costs the same however many there are."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.results import averaged
from orchestrator.problem.scores import Scores
from orchestrator.space.space import Params
from orchestrator.stopping.curve import Curve
from orchestrator.stopping.curves import Curves
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.trial import Outcome, Trial

_BATCH = 500  # trials that are encoded at once
_SPREAD_FROM = 200  # of the latest trials


def _with_room(rows: np.ndarray, count: int) -> np.ndarray:
    """It grows by a share, so that copying takes constant time for each trial."""
    return rows if count <= len(rows) else np.resize(rows, (count + count // 4, rows.shape[1]))


class History:
    def __init__(self, problem: Problem, trials: Iterable[Trial] = ()) -> None:
        self.problem = problem
        self.trials: list[Trial] = []  # by id
        self.pending: set[int] = set()
        self.checks: set[int] = set()  # the trials of `confirm` and `simplify`
        self._alike: dict[str, set[int]] = defaultdict(set)  # the results of each setting
        self._repeated: set[str] = set()
        self.mutex = threading.RLock()  # other threads may read a study during a suggestion
        self.baseline: Trial | None = None  # the first result at the defaults, if a limit needs it
        self._stale: set[int] = set()  # the arrays wait until they are asked for
        self._at: dict[int, list[int]] = defaultdict(list)  # the trials at each point's hash
        self._points = np.empty((0, problem.space.domain.dim))
        self._losses = np.empty((0, len(problem.goal.outcomes)))
        self._encoded = 0
        self._strays: dict[int, Params] = {}  # the values of the trials outside the space
        self.curves = Curves(problem)
        self.update(trials)

    def update(self, changed: Iterable[Trial]) -> None:
        """Takes new and changed trials, in order of id, and says of each whether it is feasible."""
        changed = list(changed)
        for trial in changed:
            if trial.id > len(self.trials):
                raise ValueError(f"trial {len(self.trials)} is missing: ids must count from 0")
            self.trials[trial.id : trial.id + 1] = [trial]
            self._stale.add(trial.id)
            if trial.check:
                self.checks.add(trial.id)
            elif trial.status == "done":
                self._alike[trial.params_json].add(trial.id)
                if len(self._alike[trial.params_json]) > 1:
                    self._repeated.add(trial.params_json)
            if trial.curve:
                self.curves.by_trial[trial.id] = Curve(
                    list(trial.curve), list(trial.curve.values())
                )
            (self.pending.add if trial.status == "pending" else self.pending.discard)(trial.id)
        if not self.baseline:
            found = [t for t in changed if t.status == "done" and self.problem.is_baseline(t)]
            self.baseline = min(found, key=lambda trial: trial.iteration or 0, default=None)
            changed = list(self.trials) if found else changed
        for trial in (trial for trial in changed if trial.status == "done"):
            feasible = self.problem.goal.meets(trial, self.baseline)
            self.trials[trial.id] = replace(trial, feasible=feasible)

    def scores(self) -> Scores:
        count, goal = len(self.trials), self.problem.goal
        self._losses = _with_room(self._losses, count)
        for row in self._stale:
            self._losses[row] = goal.losses(self.trials[row])
        self._stale = set()
        return Scores(self._losses[:count].copy(), goal.bounds(self.baseline), goal.worst)

    def ranking(self) -> Scores:
        """The same, but a repeated setting has its mean at its first trial, and a check none."""
        scores = self.scores()
        scores.losses[list(self.checks)] = np.nan
        for first, *later in (sorted(self._alike[key]) for key in self._repeated):
            scores.losses[first] = scores.losses[[first, *later]].mean(0)
            scores.losses[later] = np.nan
        return scores

    def front(self) -> list[Trial]:
        """The feasible settings that no other beats, each with its mean results."""
        known = self.baseline or not self.problem.goal.relative
        return [
            self.problem.filled(self._pooled(self.trials[row]))
            for row in self.ranking().front()
            if known
        ]

    def best_inside(self) -> Trial | None:
        scores = self.ranking()
        rows = scores.losses[:, 0].argsort(kind="stable")
        ranked = (self.trials[row] for row in rows[scores.feasible[rows]])
        return next((self._pooled(t) for t in ranked if not self.problem.outside(t)), None)

    def _pooled(self, trial: Trial) -> Trial:
        if trial.params_json not in self._repeated:
            return trial
        alike = (self.trials[row] for row in sorted(self._alike[trial.params_json]))
        mean = averaged(self.problem.goal, [Outcome(t.value, metrics=t.metrics) for t in alike])
        return replace(
            trial, value=mean.value, metrics=mean.metrics, repeats=mean.repeats, feasible=True
        )

    def errors(self) -> np.ndarray | None:
        """(trials, outcomes): standard errors of means over repeats, or NaN. None without any."""
        names = list(self.problem.goal.outcomes)
        if not (repeated := [trial for trial in self.trials[-_SPREAD_FROM:] if trial.repeats[1:]]):
            return None
        errors = np.full((len(self.trials), len(names)), np.nan)
        for trial in repeated:
            results = [[own.get(name, np.nan) for name in names] for own in trial.repeats]
            errors[trial.id] = np.std(results, 0, ddof=1) / len(results) ** 0.5
        return errors

    def forecast_scores(self) -> Scores:
        """The same, with a forecast for the objective of each stopped trial."""
        scores = self.scores()
        for row, loss in self.curves.final_losses(self.trials, scores).items():
            scores.losses[row, 0] = loss
        return replace(scores)  # which forgets what was feasible

    def should_stop(self, trial: Trial, rule: EarlyStopping) -> bool:
        curves, curve = self.curves, self.curves.of(trial.id)
        if rule.has_diverged(curve):
            return True
        if not rule.is_due(curve) or trial.check or self.problem.is_baseline(trial):
            return False
        forecast = curves.forecast(self.trials, self.scores())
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
        pending[list(self.pending)], outside[list(self._strays)] = True, True
        return points, pending, outside

    def leader(self) -> Trial | None:
        """The best trial, or the first of the front."""
        return next(iter(self.front()), None)

    def lacks_baseline(self) -> bool:
        """Whether a limit needs the defaults' result, and no trial is about to give it."""
        waiting = (self.problem.is_baseline(self.trials[row]) for row in self.pending)
        return self.problem.goal.relative and not self.baseline and not any(waiting)

    def is_new(self, params: Params, forgiven: int) -> bool:
        """As of the last `arrays`. Failures before the trial `forgiven` count as untried."""
        same = self._at.get(hash(self.problem.space.encode(params).tobytes()), ())
        return all(i < forgiven and self.trials[i].status == "failed" for i in same)
