"""Where a study logs, and what of its trials. This never imports MLflow."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, one_of, switch
from orchestrator.integrations.mlflow import probe
from orchestrator.secrecy import urls, variables
from orchestrator.secrecy.references import REFERENCE
from orchestrator.storage.metadata import Metadata, Tracking
from orchestrator.storage.store import Store

DEFAULT_EXPERIMENT = "addbo"
OF_PARENT = "parent"  # in place of an experiment's id: whichever holds the user's run
SQLITE = "sqlite:///"


def resolve_uri(uri: str | None, folder: Path | None = None) -> str:
    """The tracking URI, with an SQLite file's path made absolute."""
    what = "the MLflow URI" if uri else "MLFLOW_TRACKING_URI"
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if "://" not in uri and uri != "databricks":
        raise UserError(f"{what} must be like sqlite:///mlflow.db or http://..., not {uri}")
    if uri.startswith(SQLITE):
        return SQLITE + str(((folder or Path()) / uri.removeprefix(SQLITE)).absolute())
    return uri


def sqlite_file(uri: str) -> Path | None:
    if not uri.startswith(SQLITE):
        return None
    return Path(uri.removeprefix(SQLITE).partition("?")[0])


def look_up(uri: str, kind: probe.Kind, key: str) -> probe.Finding:
    if file := sqlite_file(uri):
        return probe.in_file(file, kind, key)
    if uri.startswith(("http://", "https://")):
        return probe.on_server(uri, kind, key)
    return probe.Finding.UNKNOWN


def destination(store: Store) -> Tracking:
    """As it is stored, without a password. A study with none gets the defaults for good."""
    found = store.metadata.mlflow
    if not found:
        found = Tracking(urls.hidden(resolve_uri(_configured_uri(store))), DEFAULT_EXPERIMENT)
        store.update(mlflow=found)
    return found


def _configured_uri(store: Store) -> str | None:
    config = store.metadata.config or {}
    variables.recall(config)
    return variables.resolved(config.get("mlflow", {}).get("uri"))


def full_uri(store: Store) -> str:
    """With its password, which this process and its children can then have `revealed`."""
    uri = destination(store).uri
    if not urls.lacking(uri):
        return urls.revealed(uri)
    candidates = [os.environ.get("MLFLOW_TRACKING_URI")]
    with suppress(UserError):
        candidates.insert(0, _configured_uri(store))
    for candidate in candidates:
        if candidate and urls.starred(candidate) == uri and urls.lacking(uri):
            urls.hidden(candidate)
    if name := urls.lacking(uri):
        configured = (store.metadata.config or {}).get("mlflow", {}).get("uri") or ""
        named = [match[1] for match in REFERENCE.finditer(configured)]
        raise UserError(
            f"the password of {uri} is not stored. Set {' and '.join(named) or name}, or set "
            "MLFLOW_TRACKING_URI to the whole address"
        )
    return urls.revealed(uri)


def redirect(store: Store, changes: Mapping[str, str]) -> None:
    """Sends the study to another `uri` or `experiment` from now on, resumes included."""
    changes = {key: urls.hidden(text) if key == "uri" else text for key, text in changes.items()}
    old = store.metadata.mlflow
    if not old:
        uri = resolve_uri(changes.get("uri") or _configured_uri(store))
        old = Tracking(urls.hidden(uri), DEFAULT_EXPERIMENT)
    target = old._replace(**changes)
    if target == store.metadata.mlflow:
        return
    with store.transaction():
        if target != old:
            store.record_change("mlflow", old._asdict(), target._asdict())
        config = store.metadata.config
        if config:
            config["mlflow"] |= changes
        store.update(mlflow=target, config=config, mlflow_parent=None, mlflow_experiment_id=None)


def restore(store: Store, before: Metadata) -> None:
    """Undoes `redirect`."""
    now = store.metadata.mlflow
    if now == before.mlflow:
        return
    with store.transaction():
        if now and before.mlflow:
            store.record_change("mlflow", now._asdict(), before.mlflow._asdict())
        store.update(mlflow=before.mlflow, config=before.config, mlflow_parent=before.mlflow_parent)
        store.update(mlflow_experiment_id=before.mlflow_experiment_id)


@dataclass(frozen=True)
class _UsersPlace:
    """Where the user's own code logs."""

    name: str | None = None  # of the experiment
    experiment_id: str | None = None
    run: str | None = None


def _users_place(uri: str) -> _UsersPlace:
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    run = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")
    number = os.environ.get("MLFLOW_EXPERIMENT_ID")
    if not (run or number) or uri != _usual_uri():
        return _UsersPlace(name=os.environ.get("MLFLOW_EXPERIMENT_NAME"))
    kind: probe.Kind = "run" if run else "experiment"
    if look_up(uri, kind, str(run or number)) is probe.Finding.MISSING:
        raise UserError(f"cannot find your MLflow {kind} {run or number}")
    return _UsersPlace(experiment_id=number, run=run)


def _usual_uri() -> str | None:
    """None if the user's variable names something that we cannot log to."""
    try:
        return resolve_uri(None)
    except UserError:
        return None


@dataclass(frozen=True, kw_only=True)
class MlflowSettings:
    enabled: bool = True
    uri: str | None = None  # it may hold references to variables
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
        name, uri = given.get("experiment"), str(given.get("uri") or "")
        if uri and not uri.startswith(("${", SQLITE + "${")):
            uri = resolve_uri(uri)
        return cls(
            enabled=switch("mlflow.enabled", given.get("enabled", True)),
            uri=uri or None,
            experiment=None if name in (None, "") else str(name),
            trials=one_of("mlflow.trials", given.get("trials") or "auto", ["auto", "all"]),
            files=list(files),
        )

    def apply(self, store: Store) -> None:
        """What is not set stays as the study has it or, for a new study, as the user's MLflow."""
        before, uri = store.metadata.mlflow, self._uri_for(store)
        if before:
            target = Tracking(urls.hidden(uri or before.uri), self.experiment or before.experiment)
            if target != before:
                store.update(mlflow=target, mlflow_parent=None, mlflow_experiment_id=None)
        elif self.enabled or uri or (_usual_uri() and not self.uri):
            self._begin(store, resolve_uri(uri))
        store.update(mlflow_trials=self.trials, mlflow_files=self.files)
        if self.enabled:
            full_uri(store)

    def _uri_for(self, store: Store) -> str | None:
        """None if there is none or, for a run that can do without it, if a variable is missing."""
        before = store.metadata.mlflow
        try:
            uri = variables.resolved(self.uri)
        except UserError:
            if not self.enabled or (before and urls.starred(self.uri or "") == before.uri):
                return None
            raise
        return resolve_uri(uri) if uri else None

    def _begin(self, store: Store, uri: str) -> None:
        """The mirror looks up the user's experiment, since their server may be down just now."""
        users = _users_place(uri) if self.enabled else _UsersPlace()
        name = self.experiment or users.name or DEFAULT_EXPERIMENT
        number = None
        if not self.experiment:
            number = OF_PARENT if users.run else users.experiment_id
        store.update(
            mlflow=Tracking(urls.hidden(uri), name),
            mlflow_parent=users.run,
            mlflow_experiment_id=number,
        )
