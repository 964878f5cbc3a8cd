"""What the text of `warm_start` points to."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """An absolute path or an address. After a `#`, it may name a study or an experiment there."""

    text: str

    @cached_property
    def place(self) -> str:
        if Path(self.text).exists():  # then any # is part of the file's name
            return self.text
        return self.text.partition("#")[0]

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
