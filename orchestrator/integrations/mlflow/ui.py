"""Serves MLflow's UI, and links to its pages. Importing this does not import MLflow."""

import os
import sqlite3
import sys
from contextlib import closing, suppress

from orchestrator.execution.processes.process import guarded
from orchestrator.integrations.mlflow.environment import DEFAULTS, variables
from orchestrator.integrations.mlflow.settings import sqlite_file
from orchestrator.secrecy.variables import mask

_ML_VIEW = "?workflowType=machine_learning"  # without it the UI opens its GenAI view, with no runs


def experiment_page(experiment_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs{_ML_VIEW}"


def run_page(experiment_id: str, run_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs/{run_id}/model-metrics{_ML_VIEW}"


def latest_page(uri: str) -> str:
    """The path in the UI of the runs that were logged to last."""
    if file := sqlite_file(uri):
        with closing(sqlite3.connect(file)) as db, suppress(sqlite3.Error):
            for (found,) in db.execute("SELECT experiment_id FROM runs ORDER BY start_time DESC"):
                return experiment_page(found)
    return f"/#/experiments{_ML_VIEW}"


def check_database(uri: str) -> None:
    """Refuses an older database, which MLflow's server would migrate."""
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
