"""Leads what a trial logs to MLflow into a run of its own, under the study's.

It does so by MLflow's environment variables, so a trial that logs nothing makes no run and does
not load MLflow. The mirror completes the run once the trial has ended.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.integrations.mlflow.settings import SQLITE
from orchestrator.trial import Trial

CARD = ".mlflow.json"  # in the study's folder: the mirror's word on where its run is
KEY, TRIAL, OPEN = "addbo.id", "trial", "addbo.open"  # tags
_PATIENCE = 60  # seconds
_RIVALS = "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_NAME"


def announce(folder: Path, **where: str) -> None:
    """With nothing, it tells the runner not to wait."""
    (draft := folder / f"{CARD}.new").write_text(json.dumps(where))
    draft.replace(folder / CARD)


def trial_tags(parent: str, trial_id: int) -> dict[str, str]:
    return {KEY: f"{parent}/{trial_id}", TRIAL: str(trial_id)}


@contextmanager
def _environment(wanted: dict[str, str]) -> Iterator[None]:
    before = {k: os.environ.get(k) for k in {*wanted, *os.environ} if k.startswith("MLFLOW_")}

    def become(values: dict[str, Any]) -> None:
        for key in before:
            os.environ.pop(key, None)
        os.environ.update({key: values[key] for key in before if values.get(key) is not None})

    become(wanted)
    try:
        yield
    finally:
        become(before)


@contextmanager
def _users_runs_aside() -> Iterator[None]:
    """Otherwise a trial on this thread would log into the user's active run."""
    with ExitStack() as stack:
        mlflow = sys.modules.get("mlflow")
        while mlflow and (run := mlflow.active_run()):
            mlflow.end_run("RUNNING")
            stack.callback(mlflow.start_run, run.info.run_id, nested=True)
        yield


@dataclass(frozen=True)
class TrialTracker:
    uri: str
    experiment: str  # its id
    parent: str
    threads: bool = False  # the trials share this process, and so its environment

    @classmethod
    def awaited(cls, folder: Path) -> "TrialTracker | None":
        """Once the mirror has made the database and the study's run. None if it cannot."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                return cls(**where) if (where := json.loads((folder / CARD).read_text())) else None
            time.sleep(0.05)
        return None

    def environment(self, trial: Trial | None) -> dict[str, str]:
        if self.uri.startswith(SQLITE) and not Path(self.uri.removeprefix(SQLITE)).exists():
            return dict(os.environ)  # the file is on another node
        tags = {"mlflow.parentRunId": self.parent, OPEN: "true"}
        return {key: value for key, value in os.environ.items() if key not in _RIVALS} | {
            "MLFLOW_TRACKING_URI": self.uri,
            "MLFLOW_EXPERIMENT_ID": self.experiment,
            "MLFLOW_RUN_CONTEXT": json.dumps(
                tags | (trial_tags(self.parent, trial.id) if trial else {})
            ),
            "MLFLOW_DISABLE_TELEMETRY": os.environ.get("MLFLOW_DISABLE_TELEMETRY", "true"),
        }

    @contextmanager
    def session(self) -> Iterator[None]:
        """Around a whole run whose trials may be called in this process."""
        with _users_runs_aside(), _environment(self.environment(None)):
            yield

    @contextmanager
    def around(self, trial: Trial) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.threads:
                stack.enter_context(_environment(self.environment(trial)))
            stack.callback(self._close, trial)
            yield

    def _close(self, trial: Trial) -> None:
        """MLflow keeps an active run for each thread, and each threaded trial has a new one."""
        if mlflow := sys.modules.get("mlflow"):
            with suppress(Exception):  # a result must not be lost to MLflow's troubles
                while mlflow.active_run():
                    mlflow.end_run()
                if self.threads and (run := mlflow.last_active_run()):
                    for tag in trial_tags(self.parent, trial.id).items():
                        mlflow.MlflowClient().set_tag(run.info.run_id, *tag)
