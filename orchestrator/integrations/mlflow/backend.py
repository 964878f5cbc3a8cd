"""Opens an MLflow store, and finds or makes experiments and runs in it."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException

from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.integrations.mlflow.tracker import KEY
from orchestrator.space.options import strict_json

_UPLOAD = 300  # seconds: a server answers an upload only once it has passed the file on


@cache
def connect(uri: str, experiment: str) -> tuple[MlflowClient, str]:
    """A client and the experiment's id."""
    if not uri.startswith(SQLITE):
        return _with_experiment(MlflowClient(uri), experiment, None)
    file = Path(uri.removeprefix(SQLITE))
    # Processes that create one database together fail, and a killed one leaves half of it.
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with TemporaryDirectory(dir=file.parent, prefix=f"{file.name}.new-") as scratch:
                MlflowClient(f"{SQLITE}{scratch}/new.db").search_experiments(max_results=1)
                Path(scratch, "new.db").replace(file)
        artifacts = (file.parent / "mlflow-artifacts").as_uri()  # else under the current folder
        return _with_experiment(MlflowClient(uri), experiment, artifacts)


def _with_experiment(
    client: MlflowClient, name: str, artifacts: str | None
) -> tuple[MlflowClient, str]:
    found = client.get_experiment_by_name(name)
    if found is None:
        try:
            return client, client.create_experiment(name, artifacts)
        except MlflowException:
            if (found := client.get_experiment_by_name(name)) is None:  # not just a lost race
                raise
    if found.lifecycle_stage != "active":
        raise UserError(
            f"the experiment {name!r} was deleted, and MLflow does not reuse its name. "
            "Restore it, or set mlflow.experiment"
        )
    return client, found.experiment_id


def find_or_create(
    client: MlflowClient,
    experiment: str,
    key: str,
    name: str,
    tags: Mapping[str, str],
    started: float | None = None,
) -> Run:
    """The run with this key. Finding it by a tag means that no crash can make a second."""
    found = client.search_runs([experiment], f"tags.`{KEY}` = '{key}'", max_results=1)
    start = None if started is None else int(1000 * started)
    return (
        found[0] if found else client.create_run(experiment, start, {KEY: key, **tags}, name[:250])
    )


def every_run(client: MlflowClient, experiments: list[str], where: str = "") -> Iterator[Run]:
    token = None
    while True:
        yield from (page := client.search_runs(experiments, where, page_token=token))
        if not (token := page.token):
            return


def put_table(
    client: MlflowClient, run: str, name: str, columns: list[str], data: list[list[Any]]
) -> None:
    """`log_table` appends, which a repeat would double, so this writes its format whole."""
    client.log_text(run, strict_json({"columns": columns, "data": data}), name)
    client.set_tag(run, "mlflow.loggedArtifacts", json.dumps([{"path": name, "type": "table"}]))


def put_file(client: MlflowClient, run: str, file: Path, place: str | None) -> None:
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, _UPLOAD))
    try:
        client.log_artifact(run, str(file), place)
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)
