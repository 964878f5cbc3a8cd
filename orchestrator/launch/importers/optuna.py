"""Imports an Optuna study: from a database's address, an SQLite file, a journal, or memory."""

from typing import Any

from orchestrator.engine.engine import Engine
from orchestrator.exchange.found import Found
from orchestrator.exchange.results import from_sheet
from orchestrator.extras import require_extra
from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.launch.importers.source import Source
from orchestrator.problem import Problem

_JOURNAL_SUFFIXES = (".log", ".journal")


def recognises(source: Source) -> bool:
    is_journal = source.path is not None and source.path.suffix in _JOURNAL_SUFFIXES
    return source.is_address or is_journal or "studies" in source.tables


def read(source: Source, engine: Engine) -> Found:
    if source.is_address:
        return from_optuna(source.place, engine.problem, name=source.name)
    if source.tables:
        return from_optuna(SQLITE + source.place, engine.problem, name=source.name)
    return from_optuna(source.path, engine.problem, name=source.name)


def is_optuna_study(value: object) -> bool:
    """Tells without importing Optuna, which may not be installed."""
    return hasattr(value, "directions")


def from_optuna(storage_or_study: Any, problem: Problem, *, name: str = "") -> Found:
    require_extra("optuna", "optuna")
    from orchestrator.integrations.optuna.results import as_sheet

    return from_sheet(as_sheet(storage_or_study, name, problem.goal), problem)
