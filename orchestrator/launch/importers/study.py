"""Imports another addbo study, named by its folder or by its file."""

from pathlib import Path

from orchestrator.engine.engine import snapshot_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.launch.importers.source import Reader, Source
from orchestrator.storage.database import FILE_NAME


def recognises(source: Source) -> bool:
    path = source.path
    return path is not None and (path.is_dir() or path.name == FILE_NAME)


def read(source: Source, reader: Reader) -> Snapshot:
    path = Path(source.place)
    folder = path if path.is_dir() else path.parent
    return snapshot_of(folder)
