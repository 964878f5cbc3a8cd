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
from orchestrator.problem.versions import Version, Versions
from orchestrator.secrecy import variables
from orchestrator.storage.database import Database
from orchestrator.storage.metadata import Ending, Identity, Metadata, Tracking
from orchestrator.trial import Outcome, Trial

_RECORDS: dict[str, Any] = {"mlflow": Tracking, "ended": Ending}  # within `Metadata`
EDIT = "edit"  # the key, in the table of changes, of a sentence about one
_DERIVED = "metrics", "dir", "feasible", "curve", "repeats", "outdated", "imported", "is_probe"
_TRIAL = ", ".join(f'"{field.name}"' for field in fields(Trial) if field.name not in _DERIVED)
_CURRENT = "(SELECT version FROM objectives WHERE is_current)"


def _next(column: str, table: str = "trials") -> str:
    return f"(SELECT coalesce(max({column}) + 1, 0) FROM {table})"


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # SQLite takes no lone surrogate


def _version_of(row: Any) -> Version:
    return Version(
        number=row["version"],
        family=row["family"],
        is_current=bool(row["is_current"]),
        refuted=bool(row["refuted"]),
        label=row["label"],
        parts=None if row["parts"] is None else json.loads(row["parts"]),
        source=row["source"],
    )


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

    def versions(self) -> Versions:
        """Of the objective."""
        rows = self.query("SELECT * FROM objectives ORDER BY version")
        return Versions(tuple(map(_version_of, rows)))

    def epoch(self) -> list[tuple[int, ...]]:
        """It changes whenever the space does, or which results count."""
        space = "(SELECT max(version) FROM spaces)"
        statement = f"SELECT {space}, family, is_current, refuted FROM objectives"
        return list(map(tuple, self.query(statement)))

    def save_version(self, version: Version) -> None:
        parts = None if version.parts is None else json.dumps(version.parts)
        source = version.source and _storable(version.source)
        self.query(
            "INSERT OR REPLACE INTO objectives VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(version.number, version.family, version.is_current, version.refuted),
            *(version.label and _storable(version.label), parts, source),
        )

    def add_source(self, source: str) -> int:
        """A version for results that are about to be imported. Call it in a transaction."""
        number = len(self.versions().every)
        self.save_version(Version(number=number, family=number, source=source))
        return number

    def make_current(self, version: Version) -> None:
        """Call it in a transaction."""
        self.query("UPDATE objectives SET is_current = (version = ?)", version.number)
        self.query("UPDATE objectives SET refuted = 0 WHERE family = ?", version.family)

    def renew(self, trial_id: int) -> None:
        """A trial that is about to run again will measure today's objective."""
        changes = f"revision = {_next('revision')}, objective_version = {_CURRENT}"
        self.query(f"UPDATE trials SET {changes} WHERE id = ?", trial_id)

    def merge_family(self, family: int, into: int) -> None:
        self.query("UPDATE objectives SET family = ? WHERE family = ?", into, family)

    def refute_family(self, family: int) -> None:
        self.query("UPDATE objectives SET refuted = 1 WHERE family = ?", family)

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
                if key == "ended" and value:
                    value = value._replace(reason=variables.censored(value.reason))
                text = json.dumps(value._asdict() if key in _RECORDS and value else value)
                self.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, text)

    def state(self) -> State | None:
        return next((State(**state) for (state,) in self._json("SELECT value FROM state")), None)

    def save_state(self, state: State) -> None:
        self.query("INSERT OR REPLACE INTO state VALUES (0, ?)", json.dumps(vars(state)))

    def record_change(self, key: str, old: Any, new: Any) -> None:
        row = time.time(), key, json.dumps(old), json.dumps(new)
        self.query("INSERT INTO changes VALUES (?, ?, ?, ?)", *row)

    def record_edit(self, sentence: str) -> None:
        self.record_change(EDIT, None, sentence)

    def changes(self) -> list[tuple[float, str, str, str]]:
        return list(map(tuple, self.query("SELECT * FROM changes")))

    def partition(self, partition_id: int) -> list[list[str]]:
        return self._json("SELECT groups FROM partitions WHERE id = ?", partition_id)[0][0]

    def insert(
        self,
        params: Mapping[str, Any],
        partition: list[list[str]],
        *,
        owner: str,
        chosen_by: str,
        notes: Mapping[str, Any] | None = None,
        check: str | None = None,
        objective_version: int | None = None,
    ) -> int:
        """Adds a pending trial, and returns its id. Call it in a transaction."""
        groups = json.dumps(partition)
        self.query(
            f"INSERT OR IGNORE INTO partitions VALUES ({_next('id', 'partitions')}, ?)", groups
        )
        self.query(
            "INSERT INTO trials (id, revision, space_version, objective_version, partition_id, "
            'owner, chosen_by, "check", started, notes, params_json) '
            f"SELECT {_next('id')}, {_next('revision')}, (SELECT max(version) FROM spaces), "
            f"coalesce(?, {_CURRENT}), id, ?, ?, ?, ?, ?, ? FROM partitions WHERE groups = ?",
            *(objective_version, owner, chosen_by, check, time.time()),
            *(json.dumps(notes or {}), json.dumps(params), groups),
        )
        return self.query("SELECT max(id) FROM trials")[0][0]

    def finish(self, trial_id: int, outcome: Outcome, *, in_doubt: bool = False) -> None:
        """With `in_doubt`, a runner's failure gets no iteration until it is blamed on its setting.

        Till then it may turn out to be an outage's, and MLflow hears nothing of it.
        """
        with self.transaction():
            self.check_pending(trial_id)
            status = self._write(trial_id, outcome)
            is_runners = "SELECT 1 FROM trials WHERE id = ? AND owner = 'runner'"
            if status != "failed":
                self.blame(before=outcome.started)
            if not (status == "failed" and in_doubt and self.query(is_runners, trial_id)):
                self._number(trial_id)

    def _number(self, trial_id: int) -> None:
        changes = f"revision = {_next('revision')}, iteration = {_next('iteration')}"
        self.query(f"UPDATE trials SET {changes} WHERE id = ?", trial_id)

    def doubted(
        self, before: float | None = None, started_before: float | None = None
    ) -> list[int]:
        """The failures that may be an outage's, if they ended or started before those times."""
        rows = self.query(
            "SELECT id FROM trials WHERE iteration IS NULL AND status = 'failed' AND "
            "finished <= coalesce(?, finished) AND started <= coalesce(?, started) "
            "ORDER BY finished",
            before,
            started_before,
        )
        return [trial_id for (trial_id,) in rows]

    def blame(self, before: float | None = None) -> None:
        """Those failures were their settings' own."""
        for trial_id in self.doubted(before):
            self._number(trial_id)

    def reopen(self, trial_id: int) -> None:
        """Takes back a doubted failure, so that its trial runs again."""
        with self.transaction():
            self.query(
                f"UPDATE trials SET revision = {_next('revision')}, status = 'pending', "
                "error = NULL, attributes = '{}', finished = NULL, attempt = attempt + 1 "
                "WHERE id = ?",
                trial_id,
            )
            self.query("DELETE FROM measurements WHERE trial = ? AND step IS NULL", trial_id)

    def check_pending(self, trial_id: int) -> None:
        found = self.query("SELECT status FROM trials WHERE id = ?", trial_id)
        if not found:
            raise UserError(f"there is no trial {trial_id}")
        if found[0][0] != "pending":
            raise UserError(f"trial {trial_id} already has its result: it is {found[0][0]}")

    def _write(self, trial_id: int, outcome: Outcome) -> str:
        """Returns the status that the trial gets."""
        finished, status = outcome.finished or time.time(), outcome.status
        if self.query("SELECT 1 FROM trials WHERE id = ? AND stopped_at NOT NULL", trial_id):
            outcome, status = replace(outcome, value=None, error=None), "stopped"
        error, attributes = outcome.error, outcome.attributes
        if error or attributes:
            error, attributes = variables.censored([error, attributes])
        self.query(
            f"UPDATE trials SET revision = {_next('revision')}, "
            "status = ?, value = ?, error = ?, attributes = ?, worker = ?, "
            "started = coalesce(?, started), finished = ? WHERE id = ?",
            *(status, outcome.value, error and _storable(printable(error))),
            *(json.dumps(attributes), outcome.worker, outcome.started, finished, trial_id),
        )
        for repeat, results in [*enumerate(outcome.repeats, 1), (0, outcome.metrics)]:
            for name, value in results.items():
                row = trial_id, repeat, _storable(name), value, finished
                self.query("INSERT INTO measurements VALUES (?, NULL, ?, ?, ?, ?, NULL)", *row)
        return status

    def report(self, trial_id: int, step: float, name: str, value: float) -> None:
        """SQLite stores NaN as NULL."""
        self.check_pending(trial_id)
        row = trial_id, step, _storable(name), value, time.time()
        self.query("INSERT INTO measurements VALUES (?, ?, 0, ?, ?, ?, NULL)", *row)

    def mark_stopped(self, trial_id: int, step: float) -> None:
        """It stays pending until its result is told."""
        changes = f"revision = {_next('revision')}, stopped_at = ?"
        self.query(f"UPDATE trials SET {changes} WHERE id = ?", step, trial_id)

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
