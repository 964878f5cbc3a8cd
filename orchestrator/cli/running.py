"""The commands that start processes. Each imports what is slow only when it runs."""

import shlex
import socket
import sys
from pathlib import Path
from typing import Any

from orchestrator import launch
from orchestrator.cli import display
from orchestrator.errors import UserError, one_of
from orchestrator.ledger import Ledger
from orchestrator.tracking import follower


def run(arguments: list[str]) -> int:
    """Start a study, or continue the one in `out`."""
    from orchestrator.config.compose import with_hydra

    with_hydra(arguments, _run_config)
    return 0


def resume(folder: Path, overrides: list[str]) -> int:
    """Continue a study where it stopped."""
    from orchestrator.config.compose import overridden

    stored = Ledger.open(folder).store.get("config")
    if stored is None:
        raise UserError(f"{folder} was made from Python: continue it with Study.open(...).optimize")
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
        raise UserError(f"{ended['reason']}\nFix the cause, then continue with: {again}")


def sync(folder: Path, overrides: list[str]) -> int:
    """Copy to MLflow whatever it lacks of a study."""
    store = Ledger.open(folder).store
    target = follower.destination(store)
    for key, _, value in (override.partition("=") for override in overrides):
        key = one_of("key", key, ["mlflow.uri", "mlflow.experiment"]).removeprefix("mlflow.")
        target[key] = follower.resolve_uri(value) if key == "uri" else value
        store.put("mlflow", target)
    with follower.follow([folder.absolute()]) as logged:
        pass
    if "link" not in logged:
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
    print(f"http://127.0.0.1:{port}/#/experiments", flush=True)
    print("It is ready in a few seconds. Ctrl-C stops it.", file=sys.stderr)
    return follower.serve(uri, port)
