"""Imports another addbo study, named by its folder or by its file."""

from pathlib import Path

from orchestrator.engine.engine import Engine, snapshot_of
from orchestrator.exchange.found import Found
from orchestrator.exchange.studies import from_study
from orchestrator.launch.importers.source import Source
from orchestrator.storage.database import FILE_NAME


def recognises(source: Source) -> bool:
    path = source.path
    return path is not None and (path.is_dir() or path.name == FILE_NAME)


def read(source: Source, engine: Engine) -> Found:
    path = Path(source.place)
    folder = path if path.is_dir() else path.parent
    return from_study(snapshot_of(folder), engine.problem)
