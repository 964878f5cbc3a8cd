"""The commands that concern MLflow."""

import socket
import sys
from pathlib import Path

from orchestrator.cli import display
from orchestrator.config import stored as stored_config
from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.integrations.mlflow import follower, settings
from orchestrator.integrations.mlflow.ui import check_database, latest_page, serve
from orchestrator.secrecy.urls import hidden, revealed
from orchestrator.secrecy.variables import resolved
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import is_sweep, study_folders


def sync(folder: Path, overrides: list[str]) -> int:
    """Copy to MLflow whatever it lacks of a study or a sweep."""
    changes = _read_overrides(overrides)
    folders = study_folders(folder.absolute())
    before = {store: store.metadata for store in map(Store, folders)}
    for store in before:
        stored_config.redirect(store, changes)
    logged = follower.Logged()
    try:
        for store in before:
            settings.full_uri(store)
        with follower.follow(folders) as logged:
            pass  # leaving the block waits until the mirror has caught up
    finally:
        if not logged.run_page:  # a destination that did not work is not kept
            for store, old in before.items():
                stored_config.undo_redirect(store, old)
    if not logged.run_page:
        raise UserError(f"could not log {folder} to MLflow")
    page = logged.experiment_page if is_sweep(folder) else logged.run_page
    display.where_in_mlflow(folder, folders[-1], page)
    if logged.lacks_artifacts:
        raise UserError(f"MLflow has the metrics of {folder}, but not all its artifacts")
    return 0


def _read_overrides(overrides: list[str]) -> dict[str, str]:
    changes = {}
    for override in overrides:
        key, _, value = override.partition("=")
        one_of("key", key, ["mlflow.uri", "mlflow.experiment"])
        if key == "mlflow.uri":
            changes["uri"] = settings.resolve_uri(resolved(value))
        else:
            changes["experiment"] = value
    return changes


def ui(folder: Path | None, port: int) -> int:
    """Serve the MLflow UI on this machine."""
    studies = study_folders(folder) if folder else []
    store = Store(studies[0]) if studies else None
    tracking = store.metadata.mlflow if store else None
    public_uri = tracking.uri if tracking else hidden(settings.resolve_uri(None))
    if public_uri.startswith("http"):
        print(f"The runs are on a server with its own UI: {public_uri}")
        return 0
    uri = settings.full_uri(store) if store and tracking else revealed(public_uri)
    return _serve(uri, port)


def _serve(uri: str, port: int) -> int:
    file = settings.sqlite_file(uri)
    if file and not file.exists():
        raise UserError(f"there is no MLflow database at {uri}. Name a study: addbo ui DIR")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise UserError(f"port {port} is not free: choose another with --port") from None
    check_database(uri)
    print(f"http://127.0.0.1:{port}{latest_page(uri)}", flush=True)
    print("It is ready in a few seconds. Ctrl-C stops it.", file=sys.stderr)
    return serve(uri, port)
