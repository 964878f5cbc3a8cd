"""Imports the runs of an MLflow experiment: from a server, a file, or the study's own store."""

from orchestrator.exchange.sheet import Sheet
from orchestrator.integrations.mlflow.settings import SQLITE, full_uri, resolve_uri
from orchestrator.launch.importers.source import Reader, Source
from orchestrator.storage.store import Store

PREFIX = "mlflow:"  # before an experiment's name, in the store that the study logs to


def recognises(source: Source) -> bool:
    return source.text.startswith(PREFIX) or _is_server(source) or "experiments" in source.tables


def read(source: Source, reader: Reader) -> Sheet:
    from orchestrator.integrations.mlflow.results import as_sheet  # MLflow is slow to import

    if source.text.startswith(PREFIX):
        return as_sheet(reader.mlflow_uri(), source.text.removeprefix(PREFIX))
    if _is_server(source):
        return as_sheet(source.place, source.name)
    return as_sheet(SQLITE + source.place, source.name)


def uri_of(store: Store | None) -> str:
    """Where the study logs to or, if it has not begun to, where it would by default."""
    return full_uri(store) if store and store.metadata.mlflow else resolve_uri(None)


def _is_server(source: Source) -> bool:
    return source.place.startswith(("http://", "https://")) or source.place == "databricks"
