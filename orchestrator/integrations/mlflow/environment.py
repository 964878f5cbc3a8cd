"""Changes where this process logs to MLflow, for a while. It never imports MLflow.

MLflow's public setters call the server, which may be down. So this uses three of its private
variables: the tracking URI, the experiment and the active runs. The tests of outages cover each.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.settings import resolve_uri

Variables = Mapping[str, str | None]  # None removes one
_FLUENT = "mlflow.tracking.fluent"
_SERVICE = "mlflow.tracking._tracking_service.utils"


# For our own processes that use MLflow, unless the user has set them.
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


class _Choices(NamedTuple):
    """What `mlflow.set_tracking_uri` and `mlflow.set_experiment` have set."""

    uri: str | None = None
    experiment_id: str | None = None


def _assign(values: Variables) -> None:
    for key, value in values.items():
        if value is None:
            os.environ.pop(key, None)
        else:
            os.environ[key] = value


def _mlflow_keys() -> list[str]:
    return [key for key in os.environ if key.startswith("MLFLOW_")]


@contextmanager
def variables(wanted: Variables) -> Iterator[None]:
    """Afterwards all of MLflow's variables are as they were, whoever has set them meanwhile."""
    before = {key: os.environ.get(key) for key in [*wanted, *_mlflow_keys()]}
    _assign(wanted)
    try:
        yield
    finally:
        _assign(dict.fromkeys(_mlflow_keys()) | before)


def _is_chosen(uri: str) -> bool:
    """Whether `mlflow.set_tracking_uri` has named this store, or none."""
    service: Any = sys.modules.get(_SERVICE)
    if service is None:
        return False
    with suppress(UserError):
        return not service._tracking_uri or resolve_uri(service._tracking_uri) == uri
    return False


def _swap_choices(choices: _Choices) -> _Choices:
    """Returns those that it replaces."""
    service: Any = sys.modules[_SERVICE]
    fluent: Any = sys.modules[_FLUENT]
    before = _Choices(service._tracking_uri, fluent._active_experiment_id)
    service._tracking_uri = choices.uri
    fluent._active_experiment_id = choices.experiment_id
    return before


@contextmanager
def choices_aside(usual: str, instead: str) -> Iterator[None]:
    """Suspends `set_tracking_uri` and `set_experiment`, which would outrank the variables.

    `usual` is the study's store, and `instead` the spool. Code that has chosen a third keeps it.
    """
    before = _swap_choices(_Choices()) if _is_chosen(usual) else _Choices()
    try:
        yield
    finally:
        if _is_chosen(instead):
            _swap_choices(before)


def _active_runs() -> list[Any]:
    """MLflow's own list, for this thread."""
    fluent = sys.modules.get(_FLUENT)
    stack = getattr(fluent, "_active_run_stack", None)  # another thread may be importing it
    return stack.get() if stack else []


@contextmanager
def runs_aside() -> Iterator[None]:
    """Code in this block does not log into this thread's active runs, and leaves none open."""
    before = list(_active_runs())
    _active_runs().clear()
    try:
        yield
    finally:
        with suppress(Exception):  # a result must not be lost to MLflow's troubles
            while _active_runs():
                sys.modules[_FLUENT].end_run()
        _active_runs()[:] = before
