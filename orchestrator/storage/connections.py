"""Ways to connect to a study's file, such that no reader can harm it.

The file has a rollback journal, so it is whole after every commit and needs no memory that its
users share. SQLite's own locks are not trusted: a process loses them whenever it closes any
descriptor of the file, as `shutil.copytree` does. So readers get no right to write, and writers
take turns by a lock of another kind.
"""

import logging
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.storage.migrations import format_of

Stamp = list[tuple[str, int, int]]  # each part's name, time and size

_READERS_WAIT = 60  # seconds, for a commit
_WRITERS_WAIT = 1  # seconds at a time, so that Ctrl-C is heard
_WARN_AFTER = 10  # of a writer's waits
_COPY_TRIES = 100
log = logging.getLogger("addbo")


def _connect(uri: str, timeout: float = _READERS_WAIT) -> sqlite3.Connection:
    db = sqlite3.connect(
        uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )
    db.row_factory = sqlite3.Row
    return db


def in_memory() -> sqlite3.Connection:
    return _connect(":memory:")


def to_read(file: Path) -> sqlite3.Connection:
    """It cannot undo a commit that a kill has cut short. `private_copy` can."""
    return _connect(f"{file.absolute().as_uri()}?mode=ro")


def to_write(file: Path) -> sqlite3.Connection:
    """Use it only under the study's write lock."""
    db = _connect(f"{file.absolute().as_uri()}?mode=rwc", _WRITERS_WAIT)
    patiently(db, "PRAGMA synchronous = FULL")
    db.execute("PRAGMA journal_mode = TRUNCATE")  # no file comes and goes under a backup
    return db


def patiently(db: sqlite3.Connection, statement: str) -> None:
    """Waits for as long as another program holds the file, since giving up would lose a result."""
    waits = 0
    while True:
        try:
            db.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        waits += 1
        if waits == _WARN_AFTER:
            log.warning("waiting for another program, which holds the study's file")


def peek_format(file: Path) -> int | None:
    """Without making or locking any file. None if it cannot be told just now."""
    uri = f"{file.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError), closing(_connect(uri)) as db:
        return format_of(db)
    return None


def stamp(file: Path) -> Stamp:
    """It changes with every commit. Formats 1 and 2 had a write-ahead log."""
    found = []
    for name in (file.name, f"{file.name}-journal", f"{file.name}-wal"):
        with suppress(FileNotFoundError):
            status = file.with_name(name).stat()
            found.append((name, status.st_mtime_ns, status.st_size))
    return found


def private_copy(file: Path) -> tuple[sqlite3.Connection, Stamp]:
    """The file's last whole state, in memory. Any journal or log is applied to the copy alone."""
    for _ in range(_COPY_TRIES):
        before = stamp(file)
        with tempfile.TemporaryDirectory(prefix="addbo-") as scratch, suppress(FileNotFoundError):
            for name, _, _ in before:
                shutil.copyfile(file.with_name(name), Path(scratch, name))
            if stamp(file) == before:
                copy = in_memory()
                with closing(_connect(Path(scratch, file.name).as_uri())) as source:
                    source.execute("PRAGMA journal_mode = DELETE")
                    source.backup(copy)
                return copy, before
        time.sleep(0.02)
    raise OSError("it keeps changing while it is read")
