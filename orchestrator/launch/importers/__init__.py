"""The kinds of source that `warm_start` can read.

To add one, write a module here with the two functions of `Importer`, and list it in `IMPORTERS`.
Most importers make a `Sheet` of their source and leave the rest to `from_sheet`.
"""

from typing import Protocol

from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.exchange.found import Found
from orchestrator.launch.importers import csv_file, mlflow, optuna, study
from orchestrator.launch.importers.source import Source


class Importer(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the source is of this importer's kind."""

    def read(self, source: Source, engine: Engine) -> Found:
        """Finds the source's results for the engine's study, and adds nothing to it."""


# The first that recognises a source reads it. `csv_file` takes any file, so it stays last.
IMPORTERS: list[Importer] = [mlflow, optuna, study, csv_file]


def read(source: Source, engine: Engine) -> Found:
    for importer in IMPORTERS:
        if importer.recognises(source):
            return importer.read(source, engine)
    raise UserError("there is no such file or folder")
