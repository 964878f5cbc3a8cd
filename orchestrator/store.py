"""The study's SQLite file. It holds numbers, text and JSON, and never a pickle."""

import json
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.trial import Outcome, Trial

FILE_NAME = "study.db"
FORMAT = 1
_APPLICATION = int.from_bytes(b"adbo")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE partitions (id INTEGER PRIMARY KEY, groups TEXT NOT NULL UNIQUE);
CREATE TABLE changes (at REAL NOT NULL, key TEXT NOT NULL, old TEXT NOT NULL, new TEXT NOT NULL);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL UNIQUE,  -- rises with every write, so readers fetch only what is new
    iteration INTEGER UNIQUE,
    status TEXT NOT NULL DEFAULT 'pending',
    owner TEXT NOT NULL,
    value REAL,
    error TEXT,
    worker TEXT,
    started REAL,
    finished REAL,
    partition_id INTEGER REFERENCES partitions,
    metrics TEXT NOT NULL DEFAULT '{{}}',
    notes TEXT NOT NULL,
    params_json TEXT NOT NULL
);
"""


def _next(column: str, table: str = "trials") -> str:
    return f"(SELECT coalesce(max({column}) + 1, 0) FROM {table})"


class Store:
    def __init__(self, folder: Path | None) -> None:
        """Opens the study in a folder or, for None, makes an empty one in memory."""
        self.folder = folder
        self._lock = threading.RLock()
        file = folder / FILE_NAME if folder else None
        if file and not file.is_file():
            advice = "name its folder" if file.parent.is_file() else "`addbo run` starts one"
            if any(file.parent.glob(f"*/{FILE_NAME}")):
                advice = "name one of the studies inside it"
            raise UserError(f"there is no study in {folder}: {advice}")
        with self._guarded():
            self._db = sqlite3.connect(
                file or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.row_factory = sqlite3.Row
            if file:
                self._verify(file)
            else:
                self._db.executescript(_SCHEMA)

    def _verify(self, file: Path) -> None:
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise UserError(f"{file} is damaged or is not an addbo study. It was left as it is")
        if (found := self._one("PRAGMA user_version")) > FORMAT:
            raise UserError(
                f"{file} has format {found}, from a newer addbo; this one reads up to {FORMAT}. "
                "Upgrade addbo. The file was left as it is"
            )
        if self._one("PRAGMA quick_check(1)") != "ok":
            raise sqlite3.DatabaseError("its pages are inconsistent")
        self._db.execute("PRAGMA synchronous = FULL")

    def overwrite(self, other: "Store", keeping: Sequence[str]) -> None:
        """Makes the other study a copy of this one in one step, but for those of its settings."""
        draft = Store(None)
        with self._guarded(other.folder):
            self._db.backup(draft._db)
            for key in keeping:
                draft.put(key, other.get(key))
            draft._db.backup(other._db)

    def save_as(self, folder: Path) -> None:
        """Copies the study into a folder, where it appears whole or not at all."""
        with self._guarded(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch:
                with closing(sqlite3.connect(Path(scratch, FILE_NAME))) as copy:
                    self._db.backup(copy)
                    copy.execute("PRAGMA journal_mode = WAL")  # readers never block the writer
                Path(scratch, FILE_NAME).replace(folder / FILE_NAME)

    @contextmanager
    def _guarded(self, folder: Path | None = None) -> Iterator[None]:
        where = folder or self.folder
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise UserError(
                f"cannot use the study in {where}: {error}. Is the disk full or read-only? "
                "What was stored is intact"
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise UserError(
                f"the study in {where} is damaged ({error}). It was left as it is"
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All the writes inside happen, or none."""
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _one(self, query: str, *arguments: Any) -> Any:
        with self._guarded():
            rows = self._db.execute(query, arguments).fetchall()
        return rows[0][0] if rows else None

    def get(self, key: str) -> Any:
        with self._guarded():
            return json.loads(self._one("SELECT value FROM meta WHERE key = ?", key) or "null")

    def put(self, key: str, value: Any) -> None:
        self._one("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))

    def record_change(self, key: str, old: Any, new: Any) -> None:
        row = time.time(), key, json.dumps(old), json.dumps(new)
        self._one("INSERT INTO changes VALUES (?, ?, ?, ?)", *row)

    def changes(self) -> list[tuple[float, str, str, str]]:
        with self._guarded():
            return [tuple(row) for row in self._db.execute("SELECT * FROM changes")]

    def partition(self, partition_id: int) -> list[list[str]]:
        return json.loads(self._one("SELECT groups FROM partitions WHERE id = ?", partition_id))

    def insert(
        self,
        params: Mapping[str, Any],
        owner: str,
        partition: list[list[str]],
        notes: Mapping[str, Any],
    ) -> int:
        groups = json.dumps(partition)
        self._one(
            f"INSERT OR IGNORE INTO partitions VALUES ({_next('id', 'partitions')}, ?)", groups
        )
        self._one(
            "INSERT INTO trials (id, revision, partition_id, owner, started, notes, params_json) "
            f"SELECT {_next('id')}, {_next('revision')}, id, ?, ?, ?, ? "
            "FROM partitions WHERE groups = ?",
            *(owner, time.time(), json.dumps(notes), json.dumps(params), groups),
        )
        return int(self._one("SELECT max(id) FROM trials"))

    def finish(self, trial_id: int, outcome: Outcome) -> None:
        status = self._one("SELECT status FROM trials WHERE id = ?", trial_id)
        if status is None:
            raise UserError(f"there is no trial {trial_id}")
        if status != "pending":
            raise UserError(f"trial {trial_id} already has its result: it is {status}")
        self._one(
            f"UPDATE trials SET revision = {_next('revision')}, iteration = {_next('iteration')}, "
            "status = ?, value = ?, error = ?, metrics = ?, worker = ?, "
            "started = coalesce(?, started), finished = ? WHERE id = ?",
            "failed" if outcome.value is None else "done",
            outcome.value,
            outcome.error and outcome.error.encode(errors="replace").decode(),
            json.dumps(outcome.metrics),
            *(outcome.worker, outcome.started, outcome.finished or time.time(), trial_id),
        )

    def since(self, revision: int) -> tuple[list[Trial], int]:
        """The trials written after that revision, by id, and the latest revision."""
        trials, latest = [], revision
        with self._guarded():
            for row in self._db.execute("SELECT * FROM trials WHERE revision > ?", [revision]):
                fields = dict(row) | {key: json.loads(row[key]) for key in ("metrics", "notes")}
                latest = max(latest, fields.pop("revision"))
                trials.append(Trial(**fields))
        return sorted(trials, key=lambda trial: trial.id), latest

    def close(self) -> None:
        self._db.close()
