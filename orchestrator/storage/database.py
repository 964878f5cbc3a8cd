"""The connection to a study's SQLite file: its format, its transactions and its errors."""

import json
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.storage.locks import is_running_elsewhere
from orchestrator.storage.migrations import APPLICATION, FORMAT, format_of, migrate

FILE_NAME = "study.db"
_WAIT = 60  # seconds, for another writer: a large warm start takes some


def _connect(file: Path | None, options: str = "") -> sqlite3.Connection:
    uri = f"{file.absolute().as_uri()}?{options}" if file else ":memory:"
    db = sqlite3.connect(
        uri, timeout=_WAIT, isolation_level=None, check_same_thread=False, uri=True
    )
    db.row_factory = sqlite3.Row
    return db


def _log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}-wal")


def _to_read(file: Path) -> sqlite3.Connection:
    """A connection that leaves the folder as it is, and needs no right to write there."""
    if _log_of(file).exists():  # closing any other would fold the log into the file
        return _connect(file, "mode=ro")
    return _connect(file, "mode=rw" if _is_writable(file) else "immutable=1")


def _is_writable(file: Path) -> bool:
    return os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def _verify(db: sqlite3.Connection, file: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
        raise UserError(f"{file} is damaged or is not an addbo study. It was left as it is")
    if (found := format_of(db)) > FORMAT:
        raise UserError(
            f"{file} has format {found}, from a newer addbo; this one reads up to {FORMAT}. "
            "Upgrade addbo. The file was left as it is"
        )
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("its pages are inconsistent")


class Database:
    """An old or read-only file is read through a copy in memory, until the first write."""

    def __init__(self, folder: Path | None) -> None:
        """Opens the study in a folder or, for None, makes an empty one in memory."""
        self.folder = folder
        self._lock = threading.RLock()
        self._copied: list[tuple[int, int]] | None = None  # the file's stamp, if `_db` is a copy
        if folder is None:
            migrate(db := _connect(None))
            self._db = db
        elif self._file.is_file():
            with self._guarded():
                self._open()
        else:
            advice = "name its folder" if folder.is_file() else "`addbo run` starts one"
            if any(folder.glob(f"*/{FILE_NAME}")):
                advice = "name one of the studies inside it"
            raise UserError(f"there is no study in {folder}: {advice}")

    @property
    def _file(self) -> Path:
        return (self.folder or Path()) / FILE_NAME

    def _stamp(self) -> list[tuple[int, int]]:
        files = [file.stat() for file in (self._file, _log_of(self._file)) if file.exists()]
        return [(file.st_mtime_ns, file.st_size) for file in files if file.st_size]

    def _open(self) -> None:
        stamp = self._stamp()
        with closing(_to_read(self._file)) as source:
            _verify(source, self._file)
            if format_of(source) == FORMAT and _is_writable(self._file):
                self._db, self._copied = _connect(self._file, "mode=rw"), None
                self._db.execute("PRAGMA synchronous = FULL")
            else:
                source.backup(copy := _connect(None))
                migrate(copy)
                self._db, self._copied = copy, stamp

    def _upgrade(self) -> None:
        if not _is_writable(self._file):
            raise PermissionError("it cannot be written")
        with closing(_connect(self._file, "mode=rw")) as db:
            if format_of(db) < FORMAT and is_running_elsewhere(self._file.parent):
                raise UserError(f"an older addbo is running {self.folder}. Stop it, or wait")
            migrate(db)
        self._open()

    @contextmanager
    def _guarded(self, folder: Path | None = None) -> Iterator[None]:
        where = folder or self.folder
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            cause = (
                "Another program holds it."
                if "locked" in str(error)
                else "Is the disk full or read-only?"
            )
            raise UserError(
                f"cannot use the study in {where}: {error}. {cause} What was stored is intact"
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise UserError(
                f"the study in {where} is damaged ({error}). It was left as it is"
            ) from None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All the writes inside happen, or none, and all the reads see one moment. It nests."""
        with self._guarded():
            if self._db.in_transaction:
                yield
                return
            if self._copied and write:
                self._upgrade()
            elif self._copied and self._copied != self._stamp():
                self._open()
            with self._db:
                self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield

    def query(self, statement: str, *arguments: Any) -> list[sqlite3.Row]:
        with self.transaction(write=not statement.startswith("SELECT")):
            return self._db.execute(statement, arguments).fetchall()

    def save_as(self, folder: Path) -> None:
        """Copies the study into a folder, where it appears whole or not at all."""
        with self._guarded(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch:
                with closing(_connect(Path(scratch, FILE_NAME))) as copy:
                    self._db.backup(copy)
                    copy.execute("PRAGMA journal_mode = WAL")  # readers never block the writer
                Path(scratch, FILE_NAME).replace(folder / FILE_NAME)

    def overwrite(self, other: "Database") -> None:
        """Makes the other study a copy of this one, in one step."""
        with other.transaction():
            pass
        with self._guarded(other.folder):
            self._db.backup(other._db)

    def on_disk(self) -> Path:
        """Its folder. A study in memory first moves to a temporary one, for others to read."""
        if self.folder is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="addbo-")
            self.save_as(folder := Path(self._scratch.name, "study"))
            self.folder = folder
            self._open()
        return self.folder

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored study is opened again, and one in memory is copied."""
        if self.folder and not hasattr(self, "_scratch"):
            return type(self), (self.folder,)
        with self._guarded():
            return type(self), (None,), self._db.serialize()

    def __setstate__(self, image: bytes) -> None:
        self._db.deserialize(image[:18] + b"\1\1" + image[20:])  # those say: no write-ahead log

    def close(self) -> None:
        self._db.close()
