"""The tables `parts` and `handed_out`, and the rows of `measurements` that name a workload."""

import json
import time
from collections import defaultdict
from typing import Any

from orchestrator.inputs.text import printable
from orchestrator.secrecy import variables
from orchestrator.storage.database import Database, storable
from orchestrator.trial import Part

Parts = dict[int, dict[str, Part]]  # by trial and by workload, in the order in which they ended

_MEAN = 0  # as a measurement's `repeat`; real repeats count from 1


class PartRows:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def hand_out(self, trial_id: int, workload: str) -> None:
        self._query("INSERT OR IGNORE INTO handed_out VALUES (?, ?)", trial_id, workload)

    def handed_out(self, trial_id: int) -> list[str]:
        """The workloads that were handed out for that trial, and have no result yet."""
        statement = "SELECT workload FROM handed_out WHERE trial = ? ORDER BY rowid"
        return [workload for (workload,) in self._query(statement, trial_id)]

    def insert(self, trial_id: int, workload: str, part: Part) -> None:
        """Call it in a transaction."""
        error, attributes = part.error, part.attributes
        if error or attributes:
            error, attributes = variables.censored([error, attributes])
        finished = part.finished or time.time()
        self._query("DELETE FROM handed_out WHERE trial = ? AND workload = ?", trial_id, workload)
        self._query(
            "INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            trial_id,
            workload,
            part.value,
            storable(printable(error)) if error else error,
            json.dumps(attributes),
            part.worker,
            part.started,
            finished,
            part.copied_from,
        )
        for repeat, metrics in [*enumerate(part.repeats, 1), (_MEAN, part.metrics)]:
            for name, value in metrics.items():
                row = trial_id, repeat, storable(name), value, finished, workload
                self._query("INSERT INTO measurements VALUES (?, NULL, ?, ?, ?, ?, ?)", *row)

    def discard(self, trial_id: int, *, only_failed: bool = False) -> None:
        """So that they run again. The caller must revise the trial, for readers to notice."""
        chosen = "FROM parts WHERE trial = ?1" + (" AND error NOT NULL" if only_failed else "")
        self._query(
            "UPDATE measurements SET repeat = -1 "
            f"WHERE trial = ?1 AND workload IN (SELECT workload {chosen})",
            trial_id,
        )
        self._query(f"DELETE {chosen}", trial_id)

    def last_row(self) -> int:
        return self._query("SELECT coalesce(max(id), 0) FROM parts")[0][0]

    def since(self, row: int) -> tuple[Parts, int]:
        """The parts that were stored after that row, and the last row. Call it in a transaction."""
        found = self._query("SELECT * FROM parts WHERE id > ? ORDER BY id", row)
        return self._read(found), found[-1]["id"] if found else row

    def of_trials(self, revision: int) -> Parts:
        """All the parts of the trials that were written after that revision."""
        found = self._query(
            "SELECT parts.* FROM trials CROSS JOIN parts ON trial = trials.id "
            "WHERE revision > ? ORDER BY parts.id",
            revision,
        )
        return self._read(found)

    def _read(self, rows: list[Any]) -> Parts:
        by_trial = defaultdict(list)
        for row in rows:
            by_trial[row["trial"]].append(row)
        return {trial_id: self._of_trial(trial_id, own) for trial_id, own in by_trial.items()}

    def _of_trial(self, trial_id: int, rows: list[Any]) -> dict[str, Part]:
        numbers: dict[str, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        for workload, repeat, name, value in self._query(
            "SELECT workload, repeat, name, value FROM measurements WHERE trial = ? AND "
            "workload IN (SELECT value FROM json_each(?)) AND repeat >= 0 ORDER BY rowid",
            trial_id,
            json.dumps([row["workload"] for row in rows]),
        ):
            numbers[workload][repeat][name] = value
        return {row["workload"]: _part_of(row, numbers[row["workload"]]) for row in rows}


def _part_of(row: Any, numbers: dict[int, dict[str, float]]) -> Part:
    return Part(
        value=row["value"],
        metrics=numbers.get(_MEAN, {}),
        error=row["error"],
        attributes=json.loads(row["attributes"]),
        repeats=tuple(metrics for repeat, metrics in numbers.items() if repeat != _MEAN),
        worker=row["worker"],
        started=row["started"],
        finished=row["finished"],
        copied_from=row["copied_from"],
    )
