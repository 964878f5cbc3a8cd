"""An Optuna study's trials as a table, for a warm start."""

import logging
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from orchestrator.errors import UserError, is_finite, one_of
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import as_text
from orchestrator.storage.exchange.sheet import Sheet

log = logging.getLogger("addbo")


def _load(source: str | Path, name: str) -> optuna.Study:
    try:
        storage: Any = (
            JournalStorage(JournalFileBackend(str(source)))
            if isinstance(source, Path)
            else optuna.storages.RDBStorage(source, skip_table_creation=True)
        )
        names = optuna.get_all_study_names(storage)
    except Exception as error:  # each database's driver has its own
        raise UserError(f"Optuna cannot read it: {' '.join(str(error).split()):.300}") from None
    if not name and len(names) != 1:
        raise UserError(f"add # and the name of a study: {names!r:.300}")
    return optuna.load_study(study_name=one_of("study", name or names[0], names), storage=storage)


def _state(trial: optuna.trial.FrozenTrial, goal: Goal) -> str:
    """Without limits of our own, a trial that broke Optuna's could become the best."""
    broken = trial.values and not goal.limits and any(v > 0 for v in trial.constraints.values())
    return "infeasible" if broken and trial.state.name == "COMPLETE" else trial.state.name


def as_sheet(source: Any, name: str, goal: Goal) -> Sheet:
    """From a study, a storage's address, or a journal's file."""
    study = _load(source, name) if isinstance(source, str | Path) else source
    directions = [direction.name.lower() for direction in study.directions]
    if directions != [own.direction for own in goal.objectives]:
        log.warning("warm_start: that study's direction is %s", ", ".join(directions))
    names = [f"values_{name}" for name in study.metric_names or range(len(directions))]
    return Sheet.of(
        {
            f"trial {trial.number}": {"state": _state(trial, goal)}
            | {f"params_{key}": as_text(value) for key, value in trial.params.items()}
            | {f"user_attrs_{k}": as_text(v) for k, v in trial.user_attrs.items() if is_finite(v)}
            | {
                f"metrics_{key}": repr(value)
                for key, value in trial.constraints.items()
                if not key.isdigit()
            }
            | dict(
                zip(names if names[1:] else ["value"], map(repr, trial.values or ()), strict=False)
            )
            for trial in study.get_trials(deepcopy=False)
        }
    )
