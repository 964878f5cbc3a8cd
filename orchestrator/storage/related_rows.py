"""The tables `related` and `lessons`: copies of related studies, and what was learned from them."""

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from orchestrator.problem.related import RelatedStudy
from orchestrator.storage.database import Database


class Outline(NamedTuple):
    """What can be said of a related study without reading its trials."""

    name: str
    digest: str  # it changes whenever the study does
    results: int
    failures: int
    axes: list[str]
    account: Sequence[str] = ()  # see `RelatedStudy`


class Packed(NamedTuple):
    """A related study, ready to be stored."""

    outline: Outline
    text: str

    @classmethod
    def of(cls, study: RelatedStudy) -> "Packed":
        text = json.dumps(study.as_json(), separators=(",", ":"))
        failures = study.results.count(None)
        outline = Outline(
            name=study.name,
            digest=hashlib.sha256(text.encode()).hexdigest(),
            results=len(study.results) - failures,
            failures=failures,
            axes=list(dict.fromkeys(axis for params in study.params for axis in params)),
            account=study.account,
        )
        return cls(outline, text)


class RelatedRows:
    def __init__(self, database: Database) -> None:
        self._query, self._query_json = database.query, database.query_json

    def digests(self) -> dict[str, str]:
        """By name, in the order in which the studies were first kept."""
        return dict(map(tuple, self._query("SELECT name, digest FROM related ORDER BY id")))

    def outlines(self) -> list[Outline]:
        """In the same order."""
        rows = self._query_json("SELECT outline FROM related ORDER BY id")
        return [Outline(**outline) for (outline,) in rows]

    def study(self, digest: str) -> RelatedStudy | None:
        """None if it has been replaced or dropped."""
        rows = self._query_json("SELECT study FROM related WHERE digest = ?", digest)
        return RelatedStudy(**rows[0][0]) if rows else None

    def save(self, packed: Packed) -> None:
        """It takes the place of any study with its name."""
        outline = packed.outline
        self._query(
            "INSERT OR REPLACE INTO related VALUES "
            "((SELECT id FROM related WHERE name = ?1), ?1, ?2, ?3, ?4)",
            outline.name,
            outline.digest,
            json.dumps(outline._asdict()),
            packed.text,
        )

    def delete(self, name: str) -> None:
        """With its lesson. Call it in a transaction."""
        self._query("DELETE FROM related WHERE name = ?", name)
        self._query("DELETE FROM lessons WHERE name = ?", name)

    def lesson(self, key: str) -> dict[str, Any] | None:
        rows = self._query_json("SELECT lesson FROM lessons WHERE key = ?", key)
        return rows[0][0] if rows else None

    def save_lesson(self, name: str, key: str, lesson: dict[str, Any]) -> None:
        text = json.dumps(lesson, separators=(",", ":"))
        self._query("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?)", name, key, text)

    def delete_other_lessons(self, keys: Collection[str]) -> None:
        wanted = "SELECT value FROM json_each(?)"
        self._query(f"DELETE FROM lessons WHERE key NOT IN ({wanted})", json.dumps(list(keys)))
