"""An MLflow experiment's runs as a table, for a warm start."""

import math
import os
from collections.abc import Mapping
from typing import Any

import sqlalchemy

from orchestrator.errors import UserError, unknown
from orchestrator.exchange.sheet import Sheet
from orchestrator.integrations.mlflow.database import is_database, reading
from orchestrator.integrations.mlflow.environment import variables
from orchestrator.integrations.mlflow.follower import DEFAULTS
from orchestrator.integrations.mlflow.settings import sqlite_file

Rows = dict[str, dict[str, str]]  # by the run's id, in the order of their starts
_WHILE_READING = "MLFLOW_DISABLE_TELEMETRY", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"

# Every version of MLflow since 1.3 has these tables and columns.
_ACTIVE = "runs.experiment_id = :experiment AND runs.lifecycle_stage = 'active'"
_RUNS = f"SELECT run_uuid, status FROM runs WHERE {_ACTIVE} ORDER BY start_time, run_uuid"
_OF_RUNS = "SELECT t.* FROM {} t JOIN runs ON t.run_uuid = runs.run_uuid WHERE " + _ACTIVE
_USED = "SELECT DISTINCT experiment_id FROM runs WHERE lifecycle_stage = 'active'"


def as_sheet(uri: str, name: str) -> Sheet:
    """Without a name, it takes the only experiment that has runs."""
    file = sqlite_file(uri)
    if file and not file.exists():
        raise UserError(f"there is no MLflow database at {uri}")
    if is_database(uri):
        rows = _from_database(uri, name)
    else:
        with variables({key: os.environ.get(key, DEFAULTS[key]) for key in _WHILE_READING}):
            rows = _from_server(uri, name)
    return Sheet.of({f"run {run[:8]}": row for run, row in rows.items()})


def _choose(name: str, used: Mapping[str, Any]) -> Any:
    """The id of the only experiment with runs, unless a name was given that none has."""
    if name:
        raise unknown("experiment", name, used)
    if len(used) != 1:
        raise UserError(f"add # and the name of an experiment: {list(used)!r:.300}")
    return next(iter(used.values()))


def _from_database(uri: str, name: str) -> Rows:
    with reading(uri) as connection:

        def query(statement: str, **values: Any) -> list[Any]:
            return list(connection.execute(sqlalchemy.text(statement), values))

        workspace = os.environ.get("MLFLOW_WORKSPACE", "default")
        ids = {
            row.name: row.experiment_id
            for row in query("SELECT * FROM experiments")
            if getattr(row, "workspace", workspace) == workspace
        }
        with_runs = {row.experiment_id for row in query(_USED)}
        used = {key: number for key, number in ids.items() if number in with_runs}
        experiment = ids[name] if name in ids else _choose(name, used)
        params = query(_OF_RUNS.format("params"), experiment=experiment)
        metrics = query(_OF_RUNS.format("latest_metrics"), experiment=experiment)
        runs = query(_RUNS, experiment=experiment)

    rows = {run.run_uuid: {"status": run.status} for run in runs}
    for param in params:
        rows.get(param.run_uuid, {})[f"params.{param.key}"] = param.value
    for metric in metrics:
        value = math.nan if metric.is_nan else metric.value
        rows.get(metric.run_uuid, {})[f"metrics.{metric.key}"] = _as_cell(value)
    return rows


def _from_server(uri: str, name: str) -> Rows:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    from orchestrator.integrations.mlflow.backend import every_experiment, every_run

    try:
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(name) if name else None
        if found:
            experiment = found.experiment_id
        else:
            used = {
                each.name: each.experiment_id
                for each in every_experiment(client)
                if client.search_runs([each.experiment_id], max_results=1)
            }
            experiment = _choose(name, used)
        runs = sorted(every_run(client, [experiment]), key=lambda run: run.info.start_time)
    except MlflowException as error:
        raise UserError(f"MLflow cannot read it: {error.message:.300}") from None
    return {
        run.info.run_id: {"status": run.info.status}
        | {f"params.{key}": value for key, value in run.data.params.items()}
        | {f"metrics.{key}": _as_cell(value) for key, value in run.data.metrics.items()}
        for run in runs
    }


def _as_cell(value: float) -> str:
    """MLflow stores infinity as the greatest float."""
    return repr(value if abs(value) < 1.79e308 else math.nan)
