"""Where a study logs, and what of its trials. This imports MLflow only if the user has used it."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, one_of, switch
from orchestrator.storage.metadata import Tracking
from orchestrator.storage.store import Store

DEFAULT_EXPERIMENT = "addbo"
SQLITE = "sqlite:///"


def resolve_uri(uri: str | None, folder: Path | None = None) -> str:
    """The tracking URI, with an SQLite file's path made absolute."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if "://" not in uri and uri != "databricks":
        raise UserError(f"the MLflow URI must be like sqlite:///mlflow.db or http://..., not {uri}")
    if uri.startswith(SQLITE):
        return SQLITE + str(((folder or Path()) / uri.removeprefix(SQLITE)).absolute())
    return uri


def destination(store: Store) -> Tracking:
    """A study with none gets the defaults for good."""
    if not (found := store.metadata.mlflow):
        store.update(mlflow=(found := Tracking(resolve_uri(None), DEFAULT_EXPERIMENT)))
    return found


def redirect(store: Store, target: Tracking) -> None:
    """Sends the study elsewhere from now on, resumes included."""
    if target != (old := destination(store)):
        with store.transaction():
            store.record_change("mlflow", old._asdict(), target._asdict())
            if config := store.metadata.config:
                config["mlflow"] |= target._asdict()
            store.update(mlflow=target, config=config, mlflow_parent=None)


def _users_own(uri: str) -> tuple[str | None, str | None]:
    """The experiment that the user has set in that store, and their active run."""
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    run = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")
    number, name = os.environ.get("MLFLOW_EXPERIMENT_ID"), os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not (run or number) or uri != resolve_uri(None):
        return name, None
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    try:
        client = MlflowClient(uri)
        number = client.get_run(run).info.experiment_id if run else number
        return client.get_experiment(str(number)).name, run
    except MlflowException as error:
        raise UserError(f"cannot find your MLflow run or experiment: {error.message}") from None


@dataclass(frozen=True, kw_only=True)
class MlflowSettings:
    enabled: bool = True
    uri: str | None = None
    experiment: str | None = None
    trials: str = "auto"
    files: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, given: Any) -> "MlflowSettings":
        """From a switch, or from a config's keys."""
        if not isinstance(given, Mapping):
            return cls(enabled=switch("mlflow", given))
        for key in given:
            one_of("key", f"mlflow.{key}", [f"mlflow.{own.name}" for own in fields(cls)])
        files = (
            [given["files"]] if isinstance(given.get("files"), str) else given.get("files") or []
        )
        for pattern in files if isinstance(files, list | tuple) else [files]:
            if not isinstance(pattern, str) or {"", ".."} & set(pattern.split("/")):
                raise UserError(f"mlflow.files takes patterns like '*.png', not {pattern!r}")
        name = given.get("experiment")
        return cls(
            enabled=switch("mlflow.enabled", given.get("enabled", True)),
            uri=resolve_uri(str(given["uri"])) if given.get("uri") else None,
            experiment=None if name in (None, "") else str(name),
            trials=one_of("mlflow.trials", given.get("trials") or "auto", ["auto", "all"]),
            files=list(files),
        )

    def apply(self, store: Store) -> None:
        """What is not set stays as the study has it or, for a new study, as the user's MLflow."""
        before = store.metadata.mlflow
        uri = resolve_uri(self.uri or (before.uri if before else None))
        own, parent = _users_own(uri) if self.enabled and not before else (None, None)
        experiment = self.experiment or (before.experiment if before else own or DEFAULT_EXPERIMENT)
        with store.transaction():
            if (target := Tracking(uri, experiment)) != before:
                store.update(mlflow=target, mlflow_parent=parent if experiment == own else None)
            store.update(mlflow_trials=self.trials, mlflow_files=self.files)
