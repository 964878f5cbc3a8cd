"""An Optuna study's trials as a table, for a warm start."""

import logging
from pathlib import Path
from typing import Any

import optuna

from orchestrator.errors import is_finite
from orchestrator.exchange.sheet import Sheet
from orchestrator.integrations.optuna.storages import read_study
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import as_text

log = logging.getLogger("addbo")


def _state(trial: optuna.trial.FrozenTrial, goal: Goal) -> str:
    """Without limits of our own, a trial that broke Optuna's could become the best."""
    broken = trial.values and not goal.limits and any(v > 0 for v in trial.constraints.values())
    return "infeasible" if broken and trial.state.name == "COMPLETE" else trial.state.name


def _row(trial: optuna.trial.FrozenTrial, value_names: list[str], goal: Goal) -> dict[str, str]:
    row = {"state": _state(trial, goal)}
    row |= {f"params_{key}": as_text(value) for key, value in trial.params.items()}
    row |= {f"user_attrs_{k}": as_text(v) for k, v in trial.user_attrs.items() if is_finite(v)}
    row |= {f"metrics_{k}": repr(v) for k, v in trial.constraints.items() if not k.isdigit()}
    return row | dict(zip(value_names, map(repr, trial.values or ()), strict=False))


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
