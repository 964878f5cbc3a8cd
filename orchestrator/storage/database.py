"""A study's SQLite file: its format, its transactions and its errors."""

import json
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.storage import connections
from orchestrator.storage.locks import is_running_elsewhere, turn_to_write
from orchestrator.storage.migrations import APPLICATION, FORMAT, format_of, migrate
from orchestrator.storage.scrubbing import scrub_files

FILE_NAME = "study.db"


def storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # SQLite takes no lone surrogate


def _verify(db: sqlite3.Connection, file: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
        raise UserError(f"{file} is damaged or is not an addbo study. It was left as it is")
    found = format_of(db)
    if found > FORMAT:
        raise UserError(
            f"{file} has format {found}, from a newer addbo; this one reads up to {FORMAT}. "
            "Upgrade addbo. The file was left as it is"
        )
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("its pages are inconsistent")


def _began_reading(db: sqlite3.Connection) -> bool:
    """False if a commit was cut short, which only a writer may undo."""
    db.execute("BEGIN")
    try:
        db.execute("PRAGMA schema_version")
    except BaseException as error:
        db.rollback()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY_ROLLBACK:
            return False
        raise
    return True


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


class Database:
    """A file that is old, or in need of repair, is read through a copy until the next write."""

    def __init__(self, folder: Path | None) -> None:
        """Opens the study in a folder or, for None, makes an empty one in memory."""
        self.folder = folder
        self._lock = threading.RLock()
        self._copied: connections.Stamp | None = None  # the file's, if the reader is a copy
        self._writer: sqlite3.Connection | None = None  # from the first write on
        self._active: sqlite3.Connection | None = None  # the one that is in a transaction
        if folder is None:
            self._reader = self._writer = connections.in_memory()
            migrate(self._reader)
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

    def _open(self) -> None:
        if connections.peek_format(self._file) == FORMAT:
            reader = connections.to_read(self._file)
            if _began_reading(reader):
                with reader:
                    _verify(reader, self._file)
                self._reader, self._copied = reader, None
                return
        copy, stamp = connections.private_copy(self._file)
        _verify(copy, self._file)
        migrate(copy)
        self._reader, self._copied = copy, stamp

    def _connect_writer(self) -> sqlite3.Connection:
        """Upgrades an old file."""
        is_old = (connections.peek_format(self._file) or FORMAT) < FORMAT
        if is_old and is_running_elsewhere(self._file.parent):
            raise UserError(f"an older addbo is running {self.folder}. Stop it, or wait")
        try:
            writer = connections.to_write(self._file)
        except sqlite3.OperationalError as error:
            if is_old and _is_busy(error):
                raise UserError(
                    f"{self.folder} needs an upgrade, but another program has it open, such as an "
                    "older addbo. Close that first"
                ) from None
            raise
        if format_of(writer) < FORMAT:
            scrub_files(writer, self._file.parent)
        migrate(writer)
        return writer

    @contextmanager
    def _guarded(self, folder: Path | None = None) -> Iterator[None]:
        where = folder or self.folder
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            cause = "Is the disk full or read-only?"
            if _is_busy(error):
                cause = "Another program holds it."
            raise UserError(
                f"cannot use the study in {where}: {error}. {cause} What was stored is intact"
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise UserError(
                f"the study in {where} is damaged ({error}). It was left as it is"
            ) from None

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if self._copied and self._copied != connections.stamp(self._file):
            self._open()
        while not _began_reading(self._reader):
            self._open()
        with self._reader as reader:
            yield reader

    def _turn(self) -> AbstractContextManager[object]:
        if self.folder is None:
            return nullcontext()
        if not (os.access(self._file, os.W_OK) and os.access(self.folder, os.W_OK)):
            raise PermissionError("it cannot be written")
        return turn_to_write(self.folder)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._turn():
            self._writer = self._writer or self._connect_writer()
            with self._writer as writer:  # which rolls back after an error
                connections.patiently(writer, "BEGIN IMMEDIATE")
                yield writer
                connections.patiently(writer, "COMMIT")

    @contextmanager
    def _connection(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with self._guarded():
            if self._active:
                yield self._active
                return
            try:
                with self._writing() if write else self._reading() as self._active:
                    yield self._active
            finally:
                self._active = None

    def transaction(self, *, write: bool = True) -> AbstractContextManager[object]:
        """All the writes inside happen, or none, and all the reads see one moment. It nests."""
        return self._connection(write=write)

    def query(self, statement: str, *arguments: Any) -> list[sqlite3.Row]:
        with self._connection(write=not statement.startswith("SELECT")) as db:
            return db.execute(statement, arguments).fetchall()

    def query_json(self, statement: str, *arguments: Any) -> list[list[Any]]:
        """For columns that all hold JSON."""
        with self._guarded():
            return [list(map(json.loads, row)) for row in self.query(statement, *arguments)]

    def save_as(self, folder: Path) -> None:
        """Copies the study into a folder, where it appears whole or not at all."""
        with self._guarded(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch:
                draft = Path(scratch, FILE_NAME)
                with closing(connections.to_write(draft)) as copy:
                    self._copy_into(copy)
                for ending in ("-journal", "-wal"):  # of a study that was deleted from here
                    (folder / f"{FILE_NAME}{ending}").unlink(missing_ok=True)
                draft.replace(folder / FILE_NAME)

    def _copy_into(self, target: sqlite3.Connection) -> None:
        with self._lock, self._reading() as source:
            source.backup(target)

    def overwrite(self, other: "Database") -> None:
        """Makes the other study a copy of this one, in one step."""
        with other._guarded(), other._turn():
            other._writer = other._writer or other._connect_writer()
            self._copy_into(other._writer)

    def on_disk(self) -> Path:
        """Its folder. A study in memory first moves to a temporary one, for others to read."""
        with self._lock:
            if self.folder is None:
                self._scratch = tempfile.TemporaryDirectory(prefix="addbo-")
                folder = Path(self._scratch.name, "study")
                self.save_as(folder)
                self.folder, self._writer = folder, None
                self._open()
            return self.folder

    @property
    def has_own_folder(self) -> bool:
        """A study in memory has none, even once it is `on_disk`."""
        return self.folder is not None and not hasattr(self, "_scratch")

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored study is opened again, and one in memory is copied."""
        if self.has_own_folder:
            return type(self), (self.folder,)
        with self._connection(write=False) as db:
            return type(self), (None,), db.serialize()

    def __setstate__(self, image: bytes) -> None:
        self._reader.deserialize(image[:18] + b"\1\1" + image[20:])  # those say: no write-ahead log
        migrate(self._reader)  # an older release may have pickled it

    def close(self) -> None:
        self._reader.close()
        if self._writer:
            self._writer.close()
