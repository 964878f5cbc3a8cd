"""The searcher's saved state. It holds none of our classes, so that they are free to change."""

import json
import pickle
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle

from orchestrator.integrations.tune.records import Record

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
    """Format 1 had no number."""
    if "_format" in state:
        return state
    records = [
        Record(
            json.loads(trial.params_json),
            trial.status,
            trial.metrics,
            trial.curve,
            iteration=max(trial.curve, default=None),
            cut_short=trial.id in state["_cut_short"],
        )
        for trial in state["_trials"]
    ]
    return {name: value for name, value in state.items() if name != "_cut_short"} | {
        "_supplied": list(state["_config"]),
        "_evaluated": [],
        "_trials": list(map(asdict, records)),
        "_state": state["_state"] and vars(state["_state"]),
    }
