"""The searcher's saved state. It holds none of our classes, so that they are free to change."""

import json
import pickle
from collections.abc import Container
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle

from orchestrator.integrations.tune.records import Record
from orchestrator.trial import Status

FORMAT = 2


def write(path: str, state: dict[str, Any]) -> None:
    """As a pickle, like the rest of Tune's checkpoint: a space may hold any object."""
    Path(path).write_bytes(cloudpickle.dumps(state))


def read(path: str) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Format 1 held these two classes. Only their fields are needed."""
        if module.startswith("orchestrator.") and name in ("Trial", "State"):
            return SimpleNamespace
        return super().find_class(module, name)


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """The state in today's format. Format 1, which 0.1.0 wrote, has no number."""
    if "_format" in state:
        return state
    state = dict(state)
    cut_short = state.pop("_cut_short")
    state["_trials"] = [_record_of(trial, cut_short).saved() for trial in state["_trials"]]
    state["_supplied"] = list(state["_config"])
    state["_evaluated"] = []
    state["_beliefs"] = {}
    if state["_state"]:
        state["_state"] = vars(state["_state"])
    return state


def _record_of(trial: Any, cut_short: Container[int]) -> Record:
    """From a trial of format 1."""
    return Record(
        json.loads(trial.params_json),
        Status(trial.status),
        trial.metrics,
        {name: trial.curve for name in trial.metrics if trial.curve},  # of a single objective
        iteration=max(trial.curve, default=None),
        cut_short=trial.id in cut_short,
    )
