"""Finds what `warm_start` names: a study, a CSV file, an Optuna storage or an MLflow experiment."""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.engine.engine import Engine, snapshot_of
from orchestrator.errors import UserError, require_extra
from orchestrator.exchange.columns import is_known, known_names
from orchestrator.exchange.sheet import read_sheet
from orchestrator.exchange.warm_start import Found, add_new, from_sheet, from_study
from orchestrator.integrations.mlflow.settings import SQLITE, full_uri, resolve_uri
from orchestrator.secrecy import variables
from orchestrator.secrecy.urls import hidden, starred
from orchestrator.storage.database import FILE_NAME

_MLFLOW = "mlflow:"  # before an experiment's name, in the store that the study logs to
log = logging.getLogger("addbo")


def _parts(source: str) -> tuple[str, str]:
    """The place, and any name after a #."""
    place, _, name = source.partition("#")
    return (source, "") if Path(source).exists() else (place, name)


def absolute(source: Any, folder: Path = Path()) -> str:
    """What means the same from any folder."""
    text = str(source).removeprefix(SQLITE)
    if "://" in text or text.startswith((_MLFLOW, "databricks#")):
        return text
    return str((folder / Path(text).expanduser()).resolve())


def _tables(file: Path) -> set[str]:
    """None unless it is an SQLite file."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db,
    ):
        return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    return set()


def _from_optuna(source: Any, name: str, engine: Engine) -> Found:
    require_extra("optuna", "optuna")
    from orchestrator.integrations.optuna.results import as_sheet

    return from_sheet(as_sheet(source, name, engine.problem.goal), engine.snapshot())


def _from_mlflow(uri: str, name: str, engine: Engine) -> Found:
    from orchestrator.integrations.mlflow.results import as_sheet

    return from_sheet(as_sheet(uri, name), engine.snapshot())


def _read(source: str, engine: Engine) -> Found:
    if source.startswith(_MLFLOW):
        uri = full_uri(engine.store) if engine.store.metadata.mlflow else resolve_uri(None)
        return _from_mlflow(uri, source.removeprefix(_MLFLOW), engine)
    place, name = _parts(source)
    if place.startswith(("http://", "https://")) or place == "databricks":
        return _from_mlflow(place, name, engine)
    if "://" in place:
        return _from_optuna(place, name, engine)
    if not (path := Path(place)).exists():
        raise UserError("there is no such file or folder")
    tables = _tables(path) if path.is_file() else set()
    if "experiments" in tables:
        return _from_mlflow(SQLITE + place, name, engine)
    if "studies" in tables or path.suffix in (".log", ".journal"):
        return _from_optuna(SQLITE + place if tables else path, name, engine)
    if path.is_dir() or path.name == FILE_NAME:
        return from_study(snapshot_of(path if path.is_dir() else path.parent), engine.snapshot())
    return from_sheet(
        read_sheet(path, partial(is_known, names=known_names(engine.problem))), engine.snapshot()
    )


def warm_start(engine: Engine, source: Any, *, once: bool = True) -> int:
    """Returns how many results were new. With `once`, only a changed file is read again."""
    read, version = engine.store.metadata.warm_starts, None
    if not isinstance(source, str | os.PathLike | Engine) and not hasattr(source, "directions"):
        raise UserError(f"warm_start must be a path, an address or a study, not {source!r:.100}")
    if isinstance(source, str):
        if once and starred(source) in read and "://" in source:  # so no password is needed
            return 0
        source = variables.resolved(source)
        if not source:
            return 0
    name = absolute(source) if isinstance(source, str | os.PathLike) else "from a study"
    if Path(name).is_file() and not _tables(Path(name)):
        version = Path(name).stat().st_mtime_ns
    key = hidden(name)
    if once and key in read and version in (None, read[key]):
        return 0
    try:
        if isinstance(source, str | os.PathLike):
            found = _read(name, engine)
        elif isinstance(source, Engine):
            found = from_study(source.snapshot(), engine.snapshot())
        else:
            found = _from_optuna(source, "", engine)
        new = add_new(engine, found, key, again=version is not None and key in read)
    except UserError as error:
        raise UserError(variables.censored(f"warm_start {key}: {error}")) from None
    log.warning(
        "warm_start: %s%s",
        found.account,
        f"\n  {len(found.results) - new} were here already" * (new < len(found.results)),
    )
    engine.store.update(warm_starts=read | {key: version})
    return new
