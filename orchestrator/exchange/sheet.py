"""A table of text, which is what most importers make of their source."""

import re
from dataclasses import dataclass, field
from unicodedata import normalize


def loosely(text: str) -> str:
    """Gives one spelling for `Learning Rate` and `learning_rate`, however accents are encoded."""
    normal = normalize("NFKC", text).strip()
    return re.sub(r"[\s_-]+", " ", normal).casefold()


@dataclass(frozen=True)
class Sheet:
    separator: str  # between a file's cells, which hints at its decimal mark
    header: list[str]
    rows: dict[str, list[str]]  # by where they are, like `line 3`
    directions: dict[str, str] = field(default_factory=dict)  # of objectives' columns, if known

    @classmethod
    def of(cls, records: dict[str, dict[str, str]]) -> "Sheet":
        """Makes a row of each record, and a column of every key that any record has."""
        header = list(dict.fromkeys(key for record in records.values() for key in record))
        rows = {}
        for where, record in records.items():
            rows[where] = [record.get(key, "") for key in header]
        return cls("\t", header, rows)
