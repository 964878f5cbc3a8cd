"""An Optuna study's trials as a table, for a warm start."""

import logging
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from orchestrator.exchange.sheet import Sheet
from orchestrator.inputs.values import is_finite
from orchestrator.integrations.optuna.storages import read_study
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import as_text

log = logging.getLogger("addbo")


def _state(trial: FrozenTrial, goal: Goal) -> str:
    """Without limits of our own, a trial that broke Optuna's could become the best."""
    has_result = trial.state == TrialState.COMPLETE and trial.values
    if has_result and not goal.limits and any(excess > 0 for excess in trial.constraints.values()):
        return "infeasible"
    return trial.state.name


def _row(trial: FrozenTrial, value_names: list[str], goal: Goal) -> dict[str, str]:
    """The columns are named as in Optuna's `trials_dataframe`."""
    row = {"state": _state(trial, goal)}
    for name, value in trial.params.items():
        row[f"params_{name}"] = as_text(value)
    for name, value in trial.user_attrs.items():
        if is_finite(value):
            row[f"user_attrs_{name}"] = as_text(value)
    for name, excess in trial.constraints.items():
        if not name.isdigit():  # those of a `constraints_func` have only numbers
            row[f"metrics_{name}"] = repr(excess)
    for name, value in zip(value_names, trial.values or (), strict=False):
        row[name] = repr(value)
    return row


def _sheet(study: optuna.Study, goal: Goal) -> Sheet:
    directions = [direction.name.lower() for direction in study.directions]
    if directions != [objective.direction for objective in goal.objectives]:
        log.warning("warm_start: that study's direction is %s", ", ".join(directions))
    value_names = ["value"]
    if len(directions) > 1:
        value_names = [f"values_{name}" for name in study.metric_names or range(len(directions))]
    trials = study.get_trials(deepcopy=False)
    return Sheet.of({f"trial {trial.number}": _row(trial, value_names, goal) for trial in trials})


def as_sheet(source: Any, name: str, goal: Goal) -> Sheet:
    """From a study, a storage's address, or a journal's file."""
    if not isinstance(source, str | Path):
        return _sheet(source, goal)
    with read_study(source, name) as study:
        return _sheet(study, goal)
