"""Finds where workloads want different settings.

A workload's rival is the trial that did best on it. Each workload gets a sparse regression on the
parameters. One that makes the rival better there, and worse on another workload, is contested.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from orchestrator.analysis.wording import shown
from orchestrator.analysis.workloads.grid import Grid, losses_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.models.selection import Sparse
from orchestrator.space.options import unboxed
from orchestrator.trial import Trial

_LEAST_GAP = 0.02  # on the grid's scale: a smaller one is not worth telling
_LEAST_RESULTS = 8  # on a workload, for its regression
_RESULTS_PER_TERM = 4
_MOST_TERMS = 12
_MOST_CONFLICTS = 50
_MOST_OPPONENTS = 100  # workloads that are asked whether they lose by a change
_MOST_REASONS = 3
_LEAST_SHARE = 0.2  # of the rival's lead, that a parameter must explain
_FALSE_ALARMS = 0.05


@dataclass(frozen=True, kw_only=True)
class Conflict:
    """A workload on which another trial is clearly better than the answer."""

    workload: str
    trial: int  # that other one
    value: float  # its result there
    answer: float  # and the answer's
    params: dict[str, Any]  # its values of the parameters that are why, as far as can be told
    opposed: list[str]  # the workloads that lose by those, or by that trial; the most first
    text: str  # all that, for people

    def __str__(self) -> str:
        return self.text


def conflicts(snapshot: Snapshot, grid: Grid, answer: Trial) -> list[Conflict]:
    """The largest first."""
    if len(grid.names) < 2 or not grid.trials:
        return []
    return _Finder(snapshot, grid, answer).conflicts()


class _Finder:
    def __init__(self, snapshot: Snapshot, grid: Grid, answer: Trial) -> None:
        self._snapshot, self._grid, self._answer = snapshot, grid, answer
        self._own = losses_of(answer.parts, grid.names, grid.objective)
        # (trials, workloads): how far each is behind the answer
        self._gaps = grid.scale.levels(grid.losses) - grid.scale.levels(self._own)
        self._gaps[[snapshot.history.is_outside(trial.id) for trial in grid.trials]] = np.nan
        self._counts = (~np.isnan(self._gaps)).sum(0)
        self._models: dict[int, Sparse | None] = {}

    def conflicts(self) -> list[Conflict]:
        own_setting = self._snapshot.trials[self._answer.id].params_json
        is_rival = [not t.check and t.params_json != own_setting for t in self._grid.trials]
        gaps = np.where(np.c_[is_rival], np.nan_to_num(self._gaps), 0)
        leads = -gaps.min(0)
        places = np.argsort(-leads, kind="stable")[:_MOST_CONFLICTS]
        found = [
            self._conflict(place, row=int(gaps[:, place].argmin()))
            for place in places.tolist()
            if leads[place] > _LEAST_GAP
        ]
        return list(filter(None, found))

    @cached_property
    def _features(self) -> np.ndarray:
        """(trials and then the answer, 2 · columns): each column, and then each one's square."""
        rows = [*(trial.id for trial in self._grid.trials), self._answer.id]
        centred = self._snapshot.history.encoded()[rows] - 0.5
        return np.c_[centred, np.square(centred)]

    def _model(self, place: int) -> Sparse | None:
        if place not in self._models:
            self._models[place] = self._fit(place)
        return self._models[place]

    def _fit(self, place: int) -> Sparse | None:
        rows = np.flatnonzero(~np.isnan(self._gaps[:, place]))
        if len(rows) < _LEAST_RESULTS:
            return None
        features, y = self._features[rows], self._gaps[rows, place]
        most = min(len(rows) // _RESULTS_PER_TERM, _MOST_TERMS)
        chosen = Sparse.fit(features, y, most=most, fits=len(self._grid.names)).columns
        # A line through a bend would point the wrong way, so a column comes with its square.
        dim = self._snapshot.space.domain.dim
        columns = sorted({column % dim for column in chosen})
        return Sparse.on(features, y, [*columns, *(column + dim for column in columns)])

    def _effects(self, place: int, row: int) -> dict[str, float]:
        """By axis: what the trial's value, in place of the answer's, clearly adds to a gap."""
        model, space = self._model(place), self._snapshot.space
        if model is None:
            return {}
        change = self._features[row, model.columns] - self._features[-1, model.columns]
        axes = space.domain.axis_of[np.array(model.columns, dtype=int) % space.domain.dim]
        quantile = -scipy.special.stdtrit(model.freedom, _FALSE_ALARMS / len(self._grid.names) / 2)
        effects = {}
        for axis in np.unique(axes):
            x = np.r_[0, np.where(axes == axis, change, 0)]
            effect, variance = x @ model.weights, model.spread**2 * (x @ model.covariance @ x)
            if effect**2 > quantile**2 * variance:
                effects[space.names[axis]] = float(effect)
        return effects

    def _is_beyond_noise(self, place: int, row: int) -> bool:
        """Whether a gap is more than the luckiest of all the results would have by chance."""
        grid, model = self._grid, self._model(place)
        if grid.noise is not None:
            noise, freedom = grid.noise[place], grid.freedom
        elif model:  # what it leaves unexplained is at least the noise
            noise, freedom = model.spread, model.freedom
        else:
            return False
        quantile = -scipy.special.stdtrit(freedom, _FALSE_ALARMS / self._counts.sum())
        return bool(abs(self._gaps[row, place]) > max(quantile * noise * 2**0.5, _LEAST_GAP))

    def _harm(self, axis: str, row: int) -> dict[int, float]:
        """What each workload loses by the trial's value of that axis, if it is worth telling."""
        asked = np.argsort(-self._counts, kind="stable")[:_MOST_OPPONENTS].tolist()
        harm = {place: self._effects(place, row).get(axis, 0) for place in asked}
        return {place: loss for place, loss in harm.items() if loss > _LEAST_GAP}

    def _conflict(self, place: int, row: int) -> Conflict | None:
        lead = -self._gaps[row, place]
        effects = self._effects(place, row)
        least = max(_LEAST_SHARE * lead, _LEAST_GAP)
        helpful = sorted(
            (axis for axis in effects if -effects[axis] > least), key=effects.__getitem__
        )
        reasons, harm = [], defaultdict[int, float](float)
        for axis in helpful[:_MOST_REASONS]:
            losses = self._harm(axis, row)
            reasons += [axis] if losses else []
            for other, loss in losses.items():
                harm[other] += loss
        if reasons:
            return self._described(place, row, reasons, sorted(harm, key=lambda at: -harm[at]))
        if helpful or not self._is_beyond_noise(place, row):
            return None  # what helps here and harms nowhere is a gain that the search has missed

        behind = np.argsort(-np.nan_to_num(self._gaps[row]), kind="stable")[:_MOST_OPPONENTS]
        opposed = [
            other
            for other in behind.tolist()
            if self._gaps[row, other] > 0 and self._is_beyond_noise(other, row)
        ]
        return self._described(place, row, [], opposed) if opposed else None

    def _described(self, place: int, row: int, reasons: list[str], opposed: list[int]) -> Conflict:
        grid, snapshot = self._grid, self._snapshot
        rival = grid.trials[row]
        value = grid.objective.value(float(grid.losses[row, place]))
        answer = grid.objective.value(float(self._own[place]))
        theirs, ours = snapshot.problem.view(rival), snapshot.problem.view(self._answer)

        def written(axis: str, values: dict[str, Any]) -> str:
            return shown(snapshot, axis, values[axis]) if axis in values else "absent"

        share = f"{abs(value / answer - 1):.0%} " if value * answer > 0 else ""
        text = (
            f"{grid.names[place]} is {share}better in trial {rival.id} "
            f"({value:.6g} against {answer:.6g})"
        )
        losers = grid.names[opposed[0]]
        if len(opposed) > 1:
            losers += f" and {len(opposed) - 1} more"
        if reasons:
            changes = [f"{a}={written(a, theirs)} (not {written(a, ours)})" for a in reasons]
            text += f", probably through {' and '.join(changes)}, which harms {losers}"
        else:
            text += f", which is worse on {losers}. No parameter clearly explains it"
        return Conflict(
            workload=grid.names[place],
            trial=rival.id,
            value=value,
            answer=answer,
            params={axis: unboxed(theirs.get(axis)) for axis in reasons},
            opposed=[grid.names[other] for other in opposed],
            text=text,
        )
