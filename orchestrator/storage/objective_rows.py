"""The table `objectives`: the versions of the objective, and the sources of imported results."""

import json
from typing import Any

from orchestrator.problem.versions import Version, Versions
from orchestrator.storage.database import Database, storable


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


class ObjectiveRows:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def read(self) -> Versions:
        rows = self._query("SELECT * FROM objectives ORDER BY version")
        return Versions(tuple(map(_version_of, rows)))

    def save(self, version: Version) -> None:
        self._query(
            "INSERT OR REPLACE INTO objectives VALUES (?, ?, ?, ?, ?, ?, ?)",
            version.number,
            version.family,
            version.is_current,
            version.refuted,
            storable(version.label) if version.label else version.label,
            None if version.parts is None else json.dumps(version.parts),
            storable(version.source) if version.source else None,
        )

    def add_source(self, source: str) -> int:
        """A version for results that are about to be imported. Call it in a transaction."""
        number = len(self.read().every)
        self.save(Version(number=number, family=number, source=source))
        return number

    def make_current(self, version: Version) -> None:
        """Call it in a transaction."""
        self._query("UPDATE objectives SET is_current = (version = ?)", version.number)
        self._query("UPDATE objectives SET refuted = 0 WHERE family = ?", version.family)

    def merge_family(self, family: int, into: int) -> None:
        self._query("UPDATE objectives SET family = ? WHERE family = ?", into, family)

    def refute_family(self, family: int) -> None:
        self._query("UPDATE objectives SET refuted = 1 WHERE family = ?", family)
