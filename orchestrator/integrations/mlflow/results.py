"""An MLflow experiment's runs as a table, for a warm start."""

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import sqlalchemy

from orchestrator.errors import UserError
from orchestrator.exchange.sheet import Sheet
from orchestrator.inputs.names import unknown
from orchestrator.integrations.mlflow.database import is_database, reading
from orchestrator.integrations.mlflow.environment import DEFAULTS, variables
from orchestrator.integrations.mlflow.settings import sqlite_file

if TYPE_CHECKING:  # MLflow takes seconds to load, and only a server needs it
    from mlflow import MlflowClient
    from mlflow.entities import Run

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


def _only_one(name: str, used: Mapping[str, Any]) -> Any:
    """The id of the only experiment in `used`. A `name` here is one that was not found."""
    if name:
        raise unknown("experiment", name, used)
    if len(used) != 1:
        raise UserError(f"add # and the name of an experiment: {list(used)!r:.300}")
    return next(iter(used.values()))


def _query(connection: sqlalchemy.Connection, statement: str, **values: Any) -> list[Any]:
    return list(connection.execute(sqlalchemy.text(statement), values))


def _experiment_in_database(connection: sqlalchemy.Connection, name: str) -> Any:
    """Its id. The experiments of an older database have no workspace."""
    workspace = os.environ.get("MLFLOW_WORKSPACE", "default")
    ids = {
        row.name: row.experiment_id
        for row in _query(connection, "SELECT * FROM experiments")
        if getattr(row, "workspace", workspace) == workspace
    }
    if name in ids:
        return ids[name]
    with_runs = {row.experiment_id for row in _query(connection, _USED)}
    used = {other: number for other, number in ids.items() if number in with_runs}
    return _only_one(name, used)


def _from_database(uri: str, name: str) -> Rows:
    with reading(uri) as connection:
        experiment = _experiment_in_database(connection, name)
        params = _query(connection, _OF_RUNS.format("params"), experiment=experiment)
        metrics = _query(connection, _OF_RUNS.format("latest_metrics"), experiment=experiment)
        runs = _query(connection, _RUNS, experiment=experiment)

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

    from orchestrator.integrations.mlflow.backend import every_run

    try:
        client = MlflowClient(uri)
        experiment = _experiment_on_server(client, name)
        runs = sorted(every_run(client, [experiment]), key=lambda run: run.info.start_time)
    except MlflowException as error:
        raise UserError(f"MLflow cannot read it: {error.message:.300}") from None
    return {run.info.run_id: _row(run) for run in runs}


def _experiment_on_server(client: "MlflowClient", name: str) -> str:
    """Its id."""
    from orchestrator.integrations.mlflow.backend import every_experiment

    found = client.get_experiment_by_name(name) if name else None
    if found:
        return found.experiment_id
    used = {
        experiment.name: experiment.experiment_id
        for experiment in every_experiment(client)
        if client.search_runs([experiment.experiment_id], max_results=1)
    }
    return _only_one(name, used)


def _row(run: "Run") -> dict[str, str]:
    row = {"status": run.info.status}
    for key, text in run.data.params.items():
        row[f"params.{key}"] = text
    for key, value in run.data.metrics.items():
        row[f"metrics.{key}"] = _as_cell(value)
    return row


def _as_cell(value: float) -> str:
    """MLflow stores infinity as the greatest float."""
    return repr(value if abs(value) < 1.79e308 else math.nan)
