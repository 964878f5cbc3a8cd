"""Imports a CSV file: our own export, another tuner's, or one kept by hand."""

from pathlib import Path

from orchestrator.exchange.csv_file import read_sheet
from orchestrator.exchange.sheet import Sheet
from orchestrator.launch.importers.source import Reader, Source


def recognises(source: Source) -> bool:
    return source.path is not None


def read(source: Source, reader: Reader) -> Sheet:
    return read_sheet(Path(source.place), reader.columns, may_guess=reader.may_guess)
