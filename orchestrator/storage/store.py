"""A study's tables, as typed records. They hold numbers, text and JSON, and never a pickle."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from orchestrator.errors import UserError, printable
from orchestrator.optimizers.suggest import State
from orchestrator.storage.database import Database
from orchestrator.storage.metadata import Ending, Identity, Metadata, Tracking
from orchestrator.trial import Outcome, Trial

_RECORDS: dict[str, Any] = {"mlflow": Tracking, "ended": Ending}  # within `Metadata`
STOPPED_AT = "stopped_at"  # the note of a trial that was told to stop
_STOP_PATH = f"$.{STOPPED_AT}"
_DERIVED = "metrics", "dir", "feasible", "curve", "repeats", "is_probe"
_TRIAL = ", ".join(field.name for field in fields(Trial) if field.name not in _DERIVED)


def _next(column: str, table: str = "trials") -> str:
    return f"(SELECT coalesce(max({column}) + 1, 0) FROM {table})"


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # SQLite takes no lone surrogate


class Store(Database):
    @classmethod
    def create(cls, identity: Identity, **metadata: Any) -> "Store":
        """A new study, in memory."""
        (store := cls(None)).save_identity(identity)
        store.update(id=uuid.uuid4().hex, **metadata)
        return store

    def _json(self, statement: str, *arguments: Any) -> list[list[Any]]:
        with self._guarded():
            return [list(map(json.loads, row)) for row in self.query(statement, *arguments)]

    def identity(self) -> Identity:
        """With every version of the space."""
        ((spec,),) = self._json("SELECT value FROM meta WHERE key = 'identity'")
        *earlier, (space, constraints) = self._json(
            "SELECT parameters, constraints FROM spaces ORDER BY version"
        )
        return Identity.from_spec(spec | {"space": space, "constraints": constraints}, earlier)

    def save_identity(self, identity: Identity) -> None:
        """Its space becomes the next version."""
        spec = identity.spec()
        space = json.dumps(spec.pop("space")), json.dumps(spec.pop("constraints"))
        self.query(f"INSERT INTO spaces VALUES ({_next('version', 'spaces')}, ?, ?)", *space)
        self.query("INSERT OR REPLACE INTO meta VALUES ('identity', ?)", json.dumps(spec))

    def version(self) -> int:
        return self.query("SELECT max(version) FROM spaces")[0][0]

    def move(self, trial_id: int, params: Mapping[str, Any]) -> None:
        """Gives a pending trial parameters in the latest space."""
        changes = "params_json = ?, space_version = ?"
        self.query(
            f"UPDATE trials SET {changes} WHERE id = ?",
            json.dumps(params),
            self.version(),
            trial_id,
        )

    @property
    def metadata(self) -> Metadata:
        rows = self._json("SELECT json_quote(key), value FROM meta WHERE key != 'identity'")
        known = {field.name for field in fields(Metadata)}
        found = {key: value for key, value in rows if key in known and value is not None}
        records = {key: kind(**found[key]) for key, kind in _RECORDS.items() if key in found}
        return Metadata(**found | records)

    def update(self, **changes: Any) -> None:
        """Sets fields of the metadata."""
        replace(Metadata(id=""), **changes)  # which refuses an unknown one
        with self.transaction():
            for key, value in changes.items():
                text = json.dumps(value._asdict() if key in _RECORDS and value else value)
                self.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, text)

    def state(self) -> State | None:
        return next((State(**state) for (state,) in self._json("SELECT value FROM state")), None)

    def save_state(self, state: State) -> None:
        self.query("INSERT OR REPLACE INTO state VALUES (0, ?)", json.dumps(vars(state)))

    def record_change(self, key: str, old: Any, new: Any) -> None:
        row = time.time(), key, json.dumps(old), json.dumps(new)
        self.query("INSERT INTO changes VALUES (?, ?, ?, ?)", *row)

    def changes(self) -> list[tuple[float, str, str, str]]:
        return list(map(tuple, self.query("SELECT * FROM changes")))

    def partition(self, partition_id: int) -> list[list[str]]:
        return self._json("SELECT groups FROM partitions WHERE id = ?", partition_id)[0][0]

    def insert(
        self,
        params: Mapping[str, Any],
        owner: str,
        partition: list[list[str]],
        notes: Mapping[str, Any],
    ) -> int:
        """Adds a pending trial, and returns its id. Call it in a transaction."""
        groups = json.dumps(partition)
        self.query(
            f"INSERT OR IGNORE INTO partitions VALUES ({_next('id', 'partitions')}, ?)", groups
        )
        self.query(
            "INSERT INTO trials "
            "(id, revision, space_version, partition_id, owner, started, notes, params_json) "
            f"SELECT {_next('id')}, {_next('revision')}, (SELECT max(version) FROM spaces), "
            "id, ?, ?, ?, ? FROM partitions WHERE groups = ?",
            *(owner, time.time(), json.dumps(notes), json.dumps(params), groups),
        )
        return self.query("SELECT max(id) FROM trials")[0][0]

    def finish(self, trial_id: int, outcome: Outcome) -> None:
        with self.transaction():
            self.check_pending(trial_id)
            self._write(trial_id, outcome)

    def check_pending(self, trial_id: int) -> None:
        found = self.query("SELECT status FROM trials WHERE id = ?", trial_id)
        if not found:
            raise UserError(f"there is no trial {trial_id}")
        if found[0][0] != "pending":
            raise UserError(f"trial {trial_id} already has its result: it is {found[0][0]}")

    def _write(self, trial_id: int, outcome: Outcome) -> None:
        finished, status = outcome.finished or time.time(), outcome.status
        if self.query(
            "SELECT 1 FROM trials WHERE id = ? AND json_type(notes, ?) NOT NULL",
            trial_id,
            _STOP_PATH,
        ):
            outcome, status = replace(outcome, value=None, error=None), "stopped"
        self.query(
            f"UPDATE trials SET revision = {_next('revision')}, iteration = {_next('iteration')}, "
            "status = ?, value = ?, error = ?, attributes = ?, worker = ?, "
            "started = coalesce(?, started), finished = ? WHERE id = ?",
            *(status, outcome.value, outcome.error and _storable(printable(outcome.error))),
            *(json.dumps(outcome.attributes), outcome.worker, outcome.started, finished, trial_id),
        )
        for repeat, results in [*enumerate(outcome.repeats, 1), (0, outcome.metrics)]:
            for name, value in results.items():
                row = trial_id, repeat, _storable(name), value, finished
                self.query("INSERT INTO measurements VALUES (?, NULL, ?, ?, ?, ?)", *row)

    def report(self, trial_id: int, step: float, name: str, value: float) -> None:
        """SQLite stores NaN as NULL."""
        self.check_pending(trial_id)
        row = trial_id, step, _storable(name), value, time.time()
        self.query("INSERT INTO measurements VALUES (?, ?, 0, ?, ?, ?)", *row)

    def mark_stopped(self, trial_id: int, step: float) -> None:
        """It stays pending until its result is told."""
        changes = f"revision = {_next('revision')}, notes = json_set(notes, ?, ?)"
        self.query(f"UPDATE trials SET {changes} WHERE id = ?", _STOP_PATH, step, trial_id)

    def reports(self, after: int) -> list[Any]:
        """(row, trial, step, value) of those stored after that row."""
        columns = "rowid, trial, step, value FROM measurements"
        return self.query(f"SELECT {columns} WHERE rowid > ? AND step NOT NULL", after)

    def since(self, revision: int) -> tuple[list[Trial], int]:
        """The trials written after that revision, by id, and the latest revision."""
        trials, latest = [], revision
        results: dict[int, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        with self.transaction(write=False):
            for trial, repeat, name, value in self.query(
                "SELECT trial, repeat, name, m.value FROM trials CROSS JOIN measurements AS m "
                "ON trial = id WHERE revision > ? AND step IS NULL ORDER BY m.rowid",
                revision,
            ):
                results[trial][repeat][name] = value
            statement = f"SELECT revision, {_TRIAL} FROM trials WHERE revision > ?"
            for row in self.query(statement, revision):
                own: Any = dict(
                    row, notes=json.loads(row["notes"]), metrics=results[row["id"]].pop(0, {})
                )
                own["repeats"] = tuple(results[row["id"]].values())
                own["attributes"] = json.loads(own["attributes"])
                latest = max(latest, own.pop("revision"))
                trials.append(Trial(**own))
        return sorted(trials, key=lambda trial: trial.id), latest
