"""Imports a CSV file: our own export, another tuner's, or one kept by hand."""

from functools import partial
from pathlib import Path

from orchestrator.engine.engine import Engine
from orchestrator.exchange.columns import is_known, known_names
from orchestrator.exchange.csv_file import read_sheet
from orchestrator.exchange.found import Found
from orchestrator.exchange.results import from_sheet
from orchestrator.launch.importers.source import Source


def recognises(source: Source) -> bool:
    return source.path is not None


def read(source: Source, engine: Engine) -> Found:
    problem = engine.problem
    is_column = partial(is_known, names=known_names(problem))
    sheet = read_sheet(Path(source.place), is_column)
    return from_sheet(sheet, problem)
