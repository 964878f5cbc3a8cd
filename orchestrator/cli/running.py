"""The commands that start processes. Each imports what is slow only when it runs."""

import logging
import shlex
import socket
import sys
import zlib
from pathlib import Path
from typing import Any

from orchestrator import launch
from orchestrator.cli import display
from orchestrator.errors import UserError, one_of
from orchestrator.ledger import Ledger
from orchestrator.tracking import follower

log = logging.getLogger("addbo")


def run(arguments: list[str]) -> int:
    """Start a study, or continue the one in `out`."""
    from orchestrator.config.compose import with_hydra

    for config in with_hydra(arguments):
        _run_config(config)
    return 0


def resume(folder: Path, overrides: list[str]) -> int:
    """Continue a study where it stopped."""
    from orchestrator.config.compose import overridden

    stored = Ledger.open(folder).store.get("config")
    if stored is None:
        raise UserError(f"{folder} was made from Python: continue it with Study.open(...).optimize")
    if source := stored.get("source"):
        file = Path(source["file"])
        if file.exists() and zlib.crc32(file.read_bytes()) != source["crc32"]:
            log.warning("%s has changed. To use it: addbo run %s out=%s", file.name, file, folder)
    _run_config(overridden(stored, overrides) | {"out": str(folder)})
    return 0


def _run_config(config: dict[str, Any]) -> None:
    from orchestrator.config.plans import make_plan

    plan = make_plan(config)
    tracked = [plan.out] if plan.config["mlflow"]["enabled"] else []
    try:
        with (
            launch.opened(plan) as ledger,
            follower.follow(tracked) as logged,
            display.progress_bar([plan]),
        ):
            launch.execute(plan, ledger)
    except KeyboardInterrupt:
        print(f"Stopped. Continue with: addbo resume {shlex.quote(str(plan.out))}", file=sys.stderr)
        raise
    display.summary(ledger)
    if tracked:
        display.where_in_mlflow(plan.out, ledger.store.get("mlflow")["uri"], logged.get("link"))
    if (ended := ledger.store.get("ended")) and ended["status"] == "failed":
        again = f"addbo resume {shlex.quote(str(plan.out))}"
        if len(ledger.trials()) >= plan.budget.trials:
            again += f" budget.trials={2 * len(ledger.trials())}"
        raise UserError(f"{ended['reason']}\nFix the cause, then continue with: {again}")


def sync(folder: Path, overrides: list[str]) -> int:
    """Copy to MLflow whatever it lacks of a study."""
    store = Ledger.open(folder).store
    before = follower.destination(store)
    target = dict(before)
    for key, _, value in (override.partition("=") for override in overrides):
        key = one_of("key", key, ["mlflow.uri", "mlflow.experiment"]).removeprefix("mlflow.")
        target[key] = follower.resolve_uri(value) if key == "uri" else value
    follower.redirect(store, target)
    with follower.follow([folder.absolute()]) as logged:
        pass
    if "link" not in logged:
        follower.redirect(store, before)
        raise UserError(f"could not log to {follower.without_password(target['uri'])}")
    display.where_in_mlflow(folder, target["uri"], logged["link"])
    return 0


def ui(folder: Path | None, port: int) -> int:
    """Serve the MLflow UI on this machine."""
    stored = folder and Ledger.open(folder).store.get("mlflow")
    uri = stored["uri"] if stored else follower.resolve_uri(None)
    if uri.startswith("http"):
        print(f"The runs are on a server with its own UI: {follower.without_password(uri)}")
        return 0
    if uri.startswith(follower.SQLITE) and not Path(uri.removeprefix(follower.SQLITE)).exists():
        raise UserError(f"there is no MLflow database at {uri}. Name a study: addbo ui DIR")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise UserError(f"port {port} is not free: choose another with --port") from None
    print(f"http://127.0.0.1:{port}{follower.latest_page(uri)}", flush=True)
    print("It is ready in a few seconds. Ctrl-C stops it.", file=sys.stderr)
    return follower.serve(uri, port)
