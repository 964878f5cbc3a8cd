"""Gives a study the results that `warm_start` names, and remembers what it has read."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.engine.engine import Engine
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.exchange.columns import known_names
from orchestrator.exchange.found import Found
from orchestrator.exchange.part_columns import parts_from_sheet
from orchestrator.exchange.results import from_sheet
from orchestrator.exchange.sheet import Sheet
from orchestrator.exchange.studies import from_study
from orchestrator.exchange.warm_start import add_new
from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.launch import importers
from orchestrator.launch.importers.mlflow import PREFIX as MLFLOW_PREFIX
from orchestrator.launch.importers.mlflow import uri_of
from orchestrator.launch.importers.optuna import is_optuna_study, sheet_of
from orchestrator.launch.importers.source import Reader, Source
from orchestrator.secrecy import variables
from orchestrator.secrecy.references import each_text
from orchestrator.secrecy.urls import hidden, starred

_IN_MEMORY = "from a study"  # is recorded for a source that has no path or address
log = logging.getLogger("addbo")


def absolute(source: Any, folder: Path = Path()) -> str:
    """Writes a source so that it means the same from any folder."""
    text = str(source).removeprefix(SQLITE)
    if "://" in text or text.startswith((MLFLOW_PREFIX, "databricks#")):
        return text
    return str((folder / Path(text).expanduser()).resolve())


def each_absolute(sources: Any, folder: Path = Path()) -> Any:
    """The same for each text in a config's list. A variable is read when it is needed."""

    def anchored(text: str, _key: str) -> str:
        return text if not text or text.startswith("${") else absolute(text, folder)

    return each_text(sources, anchored)


def warm_start(engine: Engine, source: Any, *, once: bool = True) -> int:
    """Returns how many results were new. With `once`, only a changed file is read again."""
    if isinstance(source, str):
        was_read = starred(source) in engine.store.metadata.warm_starts
        if once and was_read and "://" in source:  # so a resume needs no password
            return 0
        source = variables.resolved(source)
        if not source:
            return 0

    if isinstance(source, str | os.PathLike):
        return _import(engine, Source(absolute(source)), once=once)
    if isinstance(source, Engine) or is_optuna_study(source):
        return _import(engine, source, once=once)
    raise UserError(f"warm_start must be a path, an address or a study, not {source!r:.100}")


def _import(engine: Engine, source: Any, *, once: bool) -> int:
    """The source is a `Source`, or a study in memory."""
    if isinstance(source, Source):
        key = hidden(source.text)
        version = _version(source)
    else:
        key = _IN_MEMORY
        version = None
    read_before = engine.store.metadata.warm_starts
    if once and key in read_before and version in (None, read_before[key]):
        return 0

    try:
        found = _read(source, engine)
        new = add_new(engine, found, key, again=version is not None and key in read_before)
    except UserError as error:
        raise UserError(variables.censored(f"warm_start {key}: {error}")) from None

    account = found.account
    if new < len(found.results):
        account += f"\n  {len(found.results) - new} were here already"
    log.warning("warm_start: %s", account)
    engine.store.update(warm_starts=read_before | {key: version})
    return new


def _version(source: Source) -> int | None:
    """Says when a text file was last changed. A database or a server has no version."""
    file = Path(source.text)
    if file.is_file() and not source.tables:
        return file.stat().st_mtime_ns
    return None


def _read(source: Any, engine: Engine) -> Found:
    problem = engine.problem
    contents: Sheet | Snapshot
    if isinstance(source, Source):
        reader = Reader(columns=known_names(problem), mlflow_uri=partial(uri_of, engine.store))
        contents = importers.importer_of(source).read(source, reader)
    elif isinstance(source, Engine):
        contents = source.snapshot()
    else:
        contents = sheet_of(source)
    if isinstance(contents, Sheet):
        return (parts_from_sheet if problem.workloads else from_sheet)(contents, problem)
    return from_study(contents, problem)
