"""The commands that concern MLflow."""

import socket
import sys
from pathlib import Path

from orchestrator.cli import display
from orchestrator.config import stored as stored_config
from orchestrator.errors import UserError, one_of
from orchestrator.integrations.mlflow import follower, settings
from orchestrator.secrecy.urls import hidden, revealed
from orchestrator.secrecy.variables import resolved
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import is_sweep, study_folders


def sync(folder: Path, overrides: list[str]) -> int:
    """Copy to MLflow whatever it lacks of a study or a sweep."""
    changes = {}
    for key, _, value in (override.partition("=") for override in overrides):
        key = one_of("key", key, ["mlflow.uri", "mlflow.experiment"]).removeprefix("mlflow.")
        changes[key] = settings.resolve_uri(resolved(value)) if key == "uri" else value
    folders = study_folders(folder.absolute())
    before = {store: store.metadata for store in map(Store, folders)}
    for store in before:
        stored_config.redirect(store, changes)
    logged: dict[str, str] = {}
    try:
        for store in before:
            settings.full_uri(store)
        with follower.follow(folders) as logged:
            pass
    finally:
        if not logged:
            for store, old in before.items():
                stored_config.undo_redirect(store, old)
    if not logged:
        raise UserError(f"could not log {folder} to MLflow")
    display.where_in_mlflow(folder, folders[-1], logged["runs" if is_sweep(folder) else "run"])
    if follower.INCOMPLETE in logged:
        raise UserError(f"MLflow has the metrics of {folder}, but not all its artifacts")
    return 0


def ui(folder: Path | None, port: int) -> int:
    """Serve the MLflow UI on this machine."""
    store = Store(study_folders(folder)[0]) if folder and study_folders(folder) else None
    stored = store.metadata.mlflow if store else None
    uri = stored.uri if stored else hidden(settings.resolve_uri(None))
    if uri.startswith("http"):
        print(f"The runs are on a server with its own UI: {uri}")
        return 0
    uri = settings.full_uri(store) if store and stored else revealed(uri)
    file = settings.sqlite_file(uri)
    if file and not file.exists():
        raise UserError(f"there is no MLflow database at {uri}. Name a study: addbo ui DIR")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise UserError(f"port {port} is not free: choose another with --port") from None
    follower.check_database(uri)
    print(f"http://127.0.0.1:{port}{follower.latest_page(uri)}", flush=True)
    print("It is ready in a few seconds. Ctrl-C stops it.", file=sys.stderr)
    return follower.serve(uri, port)
