"""After an edit of the workloads, the leaders that lack one are run on what they lack.

Each is completed as a new trial, which starts with copies of the parts that were measured.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from orchestrator.engine.subsets import history_of, measuring, on_shared
from orchestrator.optimizers.history import History
from orchestrator.optimizers.races import broken_limits
from orchestrator.problem import Problem
from orchestrator.problem.each import NOISY_RUNS
from orchestrator.problem.scores import unbeaten
from orchestrator.space.space import Params
from orchestrator.storage.store import Store
from orchestrator.trial import Chooser, Status, Trial

_LEADERS = 5
_OF_A_FRONT = 20  # points, at most


def to_complete(before: History, after: Problem, trials: Sequence[Trial]) -> list[int]:
    """The defaults, and the trials that may lead. They are given as `after` judges them."""
    inside = [t for t in measuring(trials) if not (t.outdated or after.outside(t))]
    fullest: dict[str, Trial] = {}
    for trial in sorted(inside, key=lambda trial: (trial.status != Status.DONE, -len(trial.parts))):
        fullest.setdefault(json.dumps(todays_params(after, trial)), trial)

    defaults = [trial.id for trial in before.baseline_runs]
    if not defaults and after.space.defaults and json.dumps(after.baseline) in fullest:
        defaults = [fullest[json.dumps(after.baseline)].id]
    leaders = _leaders(after, sorted(fullest.values(), key=lambda trial: trial.id))
    lacking = {trial.id for trial in inside if trial.status == Status.STOPPED}
    return [row for row in dict.fromkeys([*defaults, *leaders]) if row in lacking]


def _leaders(problem: Problem, trials: list[Trial]) -> list[int]:
    """By the forecasts on the workloads that they have. A whole trial ends the list."""
    history = history_of(*on_shared(problem, trials))
    forecasts = history.races.field(history).forecasts
    losses = history.scores().objectives.copy()
    for row, trial in enumerate(history.trials):
        if trial.status == Status.STOPPED and row in forecasts:
            losses[row] = np.nan if broken_limits(history, trial) else forecasts[row]
        elif trial.feasible is False:
            losses[row] = np.nan
    rows = np.flatnonzero(~np.isnan(losses).any(1))
    rows = rows[losses[rows, 0].argsort(kind="stable")]
    if problem.goal.several and len(rows):
        front = rows[unbeaten(losses[rows])]
        places = np.unique(np.linspace(0, len(front) - 1, _OF_A_FRONT).round().astype(int))
        return [trials[row].id for row in front[places]]
    best = (trials[row] for row in rows[:_LEADERS])
    return [trial.id for trial in takewhile(lambda trial: trial.status != Status.DONE, best)]


def todays_params(problem: Problem, trial: Trial) -> Params:
    return problem.space.completed({}, problem.view(trial))


def next_to_complete(history: History, listed: Sequence[int]) -> Trial | None:
    """The first that still counts, and whose setting has not been run since."""
    problem = history.problem
    for trial in (history.trials[row] for row in listed):
        if trial.status != Status.STOPPED or trial.outdated or problem.outside(trial):
            continue
        alike = history.at(json.dumps(todays_params(problem, trial)))
        runs = [t for t in alike if t.id > trial.id and t.status != Status.STOPPED and not t.check]
        wanted = NOISY_RUNS if problem.goal.each and problem.is_baseline(trial) else 1
        if sum(not run.outdated for run in runs) < wanted:
            return trial
    return None


def is_completing(history: History, listed: Sequence[int]) -> bool:
    """Whether a trial has yet to be completed, or is being completed now."""
    if not history.problem.workloads:
        return False
    is_running = any(history.trials[row].chosen_by == Chooser.RECHECK for row in history.pending)
    return is_running or next_to_complete(history, listed) is not None


def copy_parts(store: Store, source: Trial, trial_id: int) -> None:
    """Call it in the transaction that inserts that trial."""
    for workload, part in source.parts.items():
        if part.error is None:
            origin = source.id if part.copied_from is None else part.copied_from
            store.parts.insert(trial_id, workload, replace(part, copied_from=origin))
    store.update(to_complete=[row for row in store.metadata.to_complete if row != source.id])
