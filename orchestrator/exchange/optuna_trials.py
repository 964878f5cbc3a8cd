"""An Optuna study's trials as a table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from orchestrator.exchange.optuna_storages import read_study
from orchestrator.exchange.sheet import Sheet
from orchestrator.inputs.values import is_finite
from orchestrator.space.parameters import as_text


def _row(trial: FrozenTrial, value_names: list[str]) -> dict[str, str]:
    """The columns are named as in Optuna's `trials_dataframe`."""
    row = {"state": trial.state.name}
    if trial.values and any(excess > 0 for excess in trial.constraints.values()):
        row["system_attrs_constraints"] = "1"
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


def _sheet(study: optuna.Study) -> Sheet:
    directions = [direction.name.lower() for direction in study.directions]
    value_names = ["value"]
    if len(directions) > 1:
        value_names = [f"values_{name}" for name in study.metric_names or range(len(directions))]
    trials = study.get_trials(deepcopy=False)
    sheet = Sheet.of({f"trial {trial.number}": _row(trial, value_names) for trial in trials})
    return replace(sheet, directions=dict(zip(value_names, directions, strict=True)))


def as_sheet(source: Any, name: str) -> Sheet:
    """From a study, a storage's address, or a journal's file."""
    if not isinstance(source, str | Path):
        return _sheet(source)
    with read_study(source, name) as study:
        return _sheet(study)
