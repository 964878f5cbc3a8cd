"""Starts the processes that talk to MLflow. Importing this does not import MLflow."""

import json
import logging
import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from orchestrator.execution.processes.process import guarded
from orchestrator.integrations.mlflow.environment import variables
from orchestrator.integrations.mlflow.places import CARD
from orchestrator.integrations.mlflow.settings import sqlite_file
from orchestrator.secrecy.variables import mask

ML_VIEW = "?workflowType=machine_learning"  # without it the UI opens its GenAI view, with no runs
INCOMPLETE = "incomplete"
_PATIENCE = 600  # seconds to catch up after a run
_HURRIED = 5  # seconds to catch up after Ctrl-C or an error
log = logging.getLogger("addbo")

DEFAULTS = {
    # Contact nothing but the tracking server.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    # With its own retries, one call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "OPENBLAS_NUM_THREADS": "1",
}


@contextmanager
def follow(folders: Sequence[Path], patience: float = _PATIENCE) -> Iterator[dict[str, str]]:
    """Mirrors the studies into MLflow during this block, and catches up at its end.

    If all was logged, the mapping then has the UI's paths to the first "run" and to all "runs".
    It also has the key `INCOMPLETE` if some artifacts could not be sent.
    """
    result: dict[str, str] = {}
    if not folders:
        yield result
        return
    for folder in folders:
        (folder / CARD).unlink(missing_ok=True)
    with _start(folders) as mirror:
        try:
            yield result
        except BaseException:
            patience = _HURRIED
            raise
        finally:
            result.update(_finish(mirror, patience))


def _start(folders: Sequence[Path]) -> subprocess.Popen[bytes]:
    """In a session of its own, so that it can still catch up after Ctrl-C."""
    command = [sys.executable, "-Pm", "orchestrator.integrations.mlflow.mirror", *map(str, folders)]
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=DEFAULTS | os.environ,
        start_new_session=True,
    )


def _finish(mirror: subprocess.Popen[bytes], patience: float) -> dict[str, str]:
    """Asks the mirror for its last pass, and returns its answer."""
    try:
        output, _ = mirror.communicate(b"finish\n", timeout=patience)
    except subprocess.TimeoutExpired:
        log.warning("MLflow is behind. `addbo sync` or the next run will catch up")
        return {}
    finally:
        mirror.kill()
    if mirror.returncode or not output:
        return {}
    return json.loads(output.splitlines()[-1])


def latest_page(uri: str) -> str:
    """The path in the UI of the runs that were logged to last."""
    if file := sqlite_file(uri):
        with closing(sqlite3.connect(file)) as db, suppress(sqlite3.Error):
            for (found,) in db.execute("SELECT experiment_id FROM runs ORDER BY start_time DESC"):
                return f"/#/experiments/{found}/runs{ML_VIEW}"
    return f"/#/experiments{ML_VIEW}"


def check_database(uri: str) -> None:
    """MLflow's server would migrate an older one."""
    from orchestrator.integrations.mlflow import database

    if database.is_database(uri):
        with variables(DEFAULTS | os.environ):
            database.check_schema(uri)


def serve(uri: str, port: int) -> int:
    """Runs the MLflow UI on loopback until it is interrupted."""
    server = [sys.executable, "-Pm", "mlflow", "server"]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = DEFAULTS | os.environ
    environment["MLFLOW_BACKEND_STORE_URI"] = uri  # as an argument, `ps` would show its password
    with guarded(server + options, env=environment, mask=mask(), stdout=sys.stderr) as process:
        return process.wait()
