"""What the text of a source points to, and what an importer needs to know of its reader."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Reader:
    columns: Sequence[str]  # the names by which a file's header is recognised
    mlflow_uri: Callable[[], str]  # of the store that `mlflow:NAME` is in
    may_guess: bool = False  # at a header that has none of those names


@dataclass(frozen=True)
class Source:
    """An absolute path or an address. After a `#`, it may name a study or an experiment there."""

    text: str

    @cached_property
    def place(self) -> str:
        place = self.text
        while "#" in place:
            if Path(place).exists():  # then its # is part of a name
                return place
            place = place.rpartition("#")[0]
        return place

    @property
    def name(self) -> str:
        """What follows the `#`, if anything."""
        return self.text.removeprefix(self.place).removeprefix("#")

    @property
    def is_address(self) -> bool:
        return "://" in self.place

    @cached_property
    def path(self) -> Path | None:
        """The file or folder, if there is one."""
        path = Path(self.place)
        return path if not self.is_address and path.exists() else None

    @cached_property
    def tables(self) -> set[str]:
        """The names of its tables, if it is an SQLite file."""
        if self.path is None or not self.path.is_file():
            return set()
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as database:
                return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        except sqlite3.Error:
            return set()
