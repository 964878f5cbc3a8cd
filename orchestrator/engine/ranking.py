"""Puts a study's settings in order, by their results alone. It needs no model."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from orchestrator.engine.repeats import pools
from orchestrator.optimizers.history import History
from orchestrator.problem.parts import mean_parts
from orchestrator.problem.results import averaged
from orchestrator.problem.scores import Scores
from orchestrator.trial import Outcome, Status, Trial


class Ranking:
    """Of one moment. A setting stands at its first trial, with the mean of its results."""

    def __init__(
        self,
        history: History,
        refuted: Collection[str] = (),
        flukes: Mapping[int, Mapping[str, float]] | None = None,
    ) -> None:
        """`refuted` has the settings that `confirm` has ruled out, as their `params_json`.

        `flukes` has the trials whose results it could not repeat, with the means of their reruns.
        """
        self.flukes = flukes or {}
        self._history, self.problem = history, history.problem
        self._trials, self._unpooled = list(history.trials), history.scores()
        self._is_judged = bool(history.baseline) or not self.problem.goal.relative
        self.has_own_results = history.own_results > 0
        self.results, self.ignored = history.own_results + len(history.imports), history.ignored

        self._checks = set(history.checks)
        self._pools = {pool[0]: pool for pool in pools(history)}
        fallback = self._pool_the_defaults() if refuted else None
        self._barred = [row for row in self._checks if row != fallback]
        self._barred += [row for row in history.imports if not self._is_proven(row)]
        self._barred += [trial.id for key in refuted for trial in history.at(key)]

    def _pool_the_defaults(self) -> int | None:
        """Once a winner is refuted, the defaults stand with all that `confirm` measured of them."""
        trials = self._history.at(json.dumps(self.problem.baseline))
        pool = [t.id for t in trials if t.status == Status.DONE and not (t.outdated or t.imported)]
        if not pool:
            return None
        for row in pool:
            self._pools.pop(row, None)
        self._pools[pool[0]] = pool
        return pool[0]

    def _is_proven(self, imported: int) -> bool:
        """Whether an imported result may win: only while there is nothing better to go by.

        A front is too long to rerun, so there a sample that agrees vouches for the rest.
        """
        trial = self._trials[imported]
        for other in self._history.at(trial.params_json):
            if other.status != Status.PENDING and not (
                other.imported or other.outdated or other.check
            ):
                return False  # its rerun stands for it
        is_vouched = self._history.versions.agrees(trial.objective_version)
        return not self.has_own_results or (is_vouched and self.problem.goal.several)

    @cached_property
    def scores(self) -> Scores:
        """NaN for each trial that stands for no setting, or for one that cannot win."""
        losses = self._unpooled.losses.copy()
        for first, *later in self._pools.values():
            losses[first] = losses[[first, *later]].mean(0)
            losses[later] = np.nan
        for row, means in self.flukes.items():
            for column, objective in enumerate(self.problem.goal.objectives):
                losses[row, column] = objective.loss(means[objective.name])
        losses[self._barred] = np.nan
        return replace(self._unpooled, losses=losses)

    def first_of_setting(self, row: int) -> int:
        """The trial at which that one's setting stands."""
        return next((first for first, pool in self._pools.items() if row in pool), row)

    def setting(self, row: int) -> Trial:
        """That trial with its setting's mean results, and with any parameters added since."""
        trial = self._trials[row]
        if row in self._pools:
            alike = (self._trials[other] for other in self._pools[row])
            mean = averaged(self.problem.goal, [Outcome(t.value, metrics=t.metrics) for t in alike])
            trial = replace(trial, value=mean.value, metrics=mean.metrics, repeats=mean.repeats)
            trial = replace(trial, parts=mean_parts([self._trials[at] for at in self._pools[row]]))
            trial = replace(trial, feasible=self.problem.goal.meets(trial, self._history.baseline))
        return self.problem.filled(trial)

    def can_win(self, row: int) -> bool:
        return self._is_judged and self.scores.feasible[row] and not self._history.is_outside(row)

    def _in_order(self, scores: Scores) -> Iterator[int]:
        """The feasible rows, by the first objective."""
        rows = scores.losses[:, 0].argsort(kind="stable")
        return iter(rows[scores.feasible[rows]].tolist() if self._is_judged else ())

    def leader(self) -> Trial | None:
        """The best setting that can win, by the first objective."""
        row = next(filter(self.can_win, self._in_order(self.scores)), None)
        return None if row is None else self.setting(row)

    def front(self, without: Collection[int] = ()) -> list[Trial]:
        """The settings that can win and that no other beats, in order of the first objective."""
        if not self.problem.goal.several:
            leader = self.leader()
            return [leader] if leader else []
        losses, dropped = self.scores.losses.copy(), list(without)
        while True:
            losses[dropped] = np.nan
            rows = replace(self.scores, losses=losses).front().tolist()
            dropped = [row for row in rows if not self.can_win(row)]
            if not dropped:
                return list(map(self.setting, rows))

    def observed(self) -> Trial | None:
        """The best single feasible result of the search, even if it cannot win."""
        rows = (row for row in self._in_order(self._unpooled) if row not in self._checks)
        row = next(rows, None)
        return None if row is None else self.problem.filled(self._trials[row])

    def nearest_miss(self) -> Trial | None:
        """Of the settings that break a limit, the one that breaks them least."""
        excess = self.scores.excess()
        misses = np.flatnonzero(~np.isnan(excess) & ~self.scores.feasible)
        return self.setting(int(misses[excess[misses].argmin()])) if len(misses) else None
