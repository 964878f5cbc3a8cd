"""Imports an Optuna study: from a database's address, an SQLite file, a journal, or memory."""

from typing import Any

from orchestrator.exchange.sheet import Sheet
from orchestrator.extras import require_extra
from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.launch.importers.source import Reader, Source

_JOURNAL_SUFFIXES = (".log", ".journal")


def recognises(source: Source) -> bool:
    is_journal = source.path is not None and source.path.suffix in _JOURNAL_SUFFIXES
    return source.is_address or is_journal or "studies" in source.tables


def read(source: Source, reader: Reader) -> Sheet:
    if source.is_address:
        return sheet_of(source.place, source.name)
    if source.tables:
        return sheet_of(SQLITE + source.place, source.name)
    return sheet_of(source.path, source.name)


def is_optuna_study(value: object) -> bool:
    """Tells without importing Optuna, which may not be installed."""
    return hasattr(value, "directions")


def sheet_of(storage_or_study: Any, name: str = "") -> Sheet:
    require_extra("optuna", "optuna")
    from orchestrator.exchange.optuna_trials import as_sheet

    return as_sheet(storage_or_study, name)
