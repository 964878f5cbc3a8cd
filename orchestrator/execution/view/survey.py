"""Decides which of the user's files a view copies, and which it only links."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

PREFIX = "addbo-view-"  # of a view's scratch folder
MAX_FILE = 8 * 2**20  # bytes of one copied file
MAX_BYTES = 64 * 2**20  # of all of them
MAX_ENTRIES = 5_000
_RECORDS = "study.db", "mlflow.db", "mlflow-artifacts", "mlruns", PREFIX  # how their names begin
_MARKS = "study.db", "pyvenv.cfg", "conda-meta"  # in the folder of a study or of an environment


class Treatment(Enum):
    FOLDER = auto()  # made anew, and its entries follow
    COPY = auto()
    LARGE = auto()  # would be copied if it were smaller
    SHARED = auto()  # meant to be the same for all trials


def is_shared(path: Path) -> bool:
    """Records of studies, Python environments, and Git's objects, which never change."""
    if path.name.startswith(_RECORDS) or path.parts[-2:] == (".git", "objects"):
        return True
    if path.name == "trials" and path.with_name("study.db").exists():
        return True
    return any(os.path.lexists(path / mark) for mark in _MARKS)


def is_small(root: Path) -> bool:
    return all(treatment is not Treatment.LARGE for _, treatment in survey(root))


def survey(root: Path) -> Iterator[tuple[Path, Treatment]]:
    """Level by level, so that what lies deep in a data folder is the first to be left out."""
    waiting = deque(_entries(root))
    bytes_left = MAX_BYTES
    entries_left = MAX_ENTRIES - len(waiting)
    while waiting:
        path, status = waiting.popleft()
        is_folder = stat.S_ISDIR(status.st_mode)
        is_readable = stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)
        if stat.S_ISLNK(status.st_mode):
            yield path, Treatment.COPY
        elif is_shared(path) or not (is_folder or is_readable):
            yield path, Treatment.SHARED
        elif is_folder and _count(path) <= entries_left:
            entries = _entries(path)
            waiting += entries
            entries_left -= len(entries)
            yield path, Treatment.FOLDER
        elif is_readable and status.st_size <= min(MAX_FILE, bytes_left):
            bytes_left -= status.st_size
            yield path, Treatment.COPY
        else:
            yield path, Treatment.LARGE


def _count(folder: Path) -> int:
    """Counts its entries, up to just past the limit."""
    with suppress(OSError), os.scandir(folder) as entries:
        return sum(1 for _ in zip(entries, range(MAX_ENTRIES + 1), strict=False))
    return 0


def _entries(folder: Path) -> list[tuple[Path, os.stat_result]]:
    """Its entries with their status, from the smallest up."""
    entries = []
    with suppress(OSError):
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                entries.append((path, path.lstat()))
    return sorted(entries, key=lambda entry: (entry[1].st_size, entry[0]))
