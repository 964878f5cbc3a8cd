"""An MLflow experiment's runs as a table, for a warm start."""

import os
from pathlib import Path

from orchestrator.errors import UserError, unknown
from orchestrator.integrations.mlflow.follower import DEFAULTS
from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.storage.exchange.sheet import Sheet


def as_sheet(uri: str, name: str) -> Sheet:
    """Without a name, it takes the only experiment that has runs."""
    if uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).exists():
        raise UserError(f"there is no MLflow database at {uri}")
    for key in ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"):
        os.environ.setdefault(key, DEFAULTS[key])
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    from orchestrator.integrations.mlflow.backend import every_run

    try:
        client = MlflowClient(uri)
        if not (found := name and client.get_experiment_by_name(name)):
            used = [
                e
                for e in client.search_experiments()
                if client.search_runs([e.experiment_id], max_results=1)
            ]
            if name:
                raise unknown("experiment", name, [own.name for own in used])
            if len(used) != 1:
                raise UserError(
                    f"add # and the name of an experiment: {[e.name for e in used]!r:.300}"
                )
            (found,) = used
        runs = sorted(every_run(client, [found.experiment_id]), key=lambda run: run.info.start_time)
    except MlflowException as error:
        raise UserError(f"MLflow cannot read it: {error.message:.300}") from None
    return Sheet.of(
        {
            f"run {run.info.run_id[:8]}": {"status": run.info.status}
            | {f"params.{key}": value for key, value in run.data.params.items()}
            | {f"metrics.{key}": repr(_finite(value)) for key, value in run.data.metrics.items()}
            for run in runs
        }
    )


def _finite(value: float) -> float:
    """MLflow stores infinity as the greatest float."""
    return value if abs(value) < 1.79e308 else float("nan")
