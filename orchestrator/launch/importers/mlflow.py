"""Imports the runs of an MLflow experiment: from a server, a file, or the study's own store."""

from orchestrator.engine.engine import Engine
from orchestrator.exchange.found import Found
from orchestrator.exchange.results import from_sheet
from orchestrator.integrations.mlflow.settings import SQLITE, full_uri, resolve_uri
from orchestrator.launch.importers.source import Source

PREFIX = "mlflow:"  # before an experiment's name, in the store that the study logs to


def recognises(source: Source) -> bool:
    return source.text.startswith(PREFIX) or _is_server(source) or "experiments" in source.tables


def read(source: Source, engine: Engine) -> Found:
    from orchestrator.integrations.mlflow.results import as_sheet  # MLflow is slow to import

    if source.text.startswith(PREFIX):
        uri = full_uri(engine.store) if engine.store.metadata.mlflow else resolve_uri(None)
        sheet = as_sheet(uri, source.text.removeprefix(PREFIX))
    elif _is_server(source):
        sheet = as_sheet(source.place, source.name)
    else:
        sheet = as_sheet(SQLITE + source.place, source.name)
    return from_sheet(sheet, engine.problem)


def _is_server(source: Source) -> bool:
    return source.place.startswith(("http://", "https://")) or source.place == "databricks"
