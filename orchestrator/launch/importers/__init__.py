"""The kinds of source that `warm_start` and `related` can read.

To add one, write a module here with the two functions of `Importer`, and list it in `IMPORTERS`.
Most importers make a `Sheet` of their source.
"""

from typing import Protocol

from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.exchange.sheet import Sheet
from orchestrator.launch.importers import csv_file, mlflow, optuna, study
from orchestrator.launch.importers.source import Reader, Source


class Importer(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the source is of this importer's kind."""

    def read(self, source: Source, reader: Reader) -> Sheet | Snapshot:
        """What the source holds, as a table or as a study of ours."""


# The first that recognises a source reads it. `csv_file` takes any file, so it stays last.
IMPORTERS: list[Importer] = [mlflow, optuna, study, csv_file]
WITH_PARTS: list[Importer] = [mlflow, optuna]  # a `#` chooses among their experiments or studies


def importer_of(source: Source) -> Importer:
    for importer in IMPORTERS:
        if importer.recognises(source):
            return importer
    raise UserError("there is no such file or folder")
