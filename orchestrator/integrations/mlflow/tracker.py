"""Leads what a trial logs to MLflow into a run of its own, under the study's.

It does so by MLflow's environment variables, so a trial that logs nothing makes no run and does
not load MLflow. The mirror completes the run once the trial has ended. While the study's run cannot
be reached, a trial logs to a spool instead: a folder from which the mirror forwards it later.
"""

import json
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.integrations.mlflow import environment
from orchestrator.integrations.mlflow.probe import Finding
from orchestrator.integrations.mlflow.settings import full_uri, look_up
from orchestrator.secrecy.urls import starred
from orchestrator.storage.store import Store
from orchestrator.trial import Trial

CARD = ".mlflow.json"  # in the study's folder: the mirror's word on where its run is
SPOOLS = ".mlflow-spools"  # in a trial's folder and, for threads and callbacks, in the study's
KEY, TRIAL, OPEN = "addbo.id", "trial", "addbo.open"  # tags
PARENT = "mlflow.parentRunId"
_PATIENCE = 60  # seconds
_next_probe: dict[str, float] = {}  # for each store that did not answer this process


@dataclass(frozen=True)
class Place:
    """A study's run."""

    uri: str
    experiment: str  # its id
    parent: str

    def is_usable(self) -> bool:
        began = time.monotonic()
        if began < _next_probe.get(self.uri, 0):
            return False
        finding = look_up(self.uri, "run", self.parent)
        if finding is Finding.UNREACHABLE:  # a server that hangs gets 5% of our time
            _next_probe[self.uri] = began + 20 * (time.monotonic() - began)
        return finding in (Finding.ACTIVE, Finding.UNKNOWN)


def announce(folder: Path, place: Place | None) -> None:
    """None tells the trials to spool."""
    draft = folder / f"{CARD}.{os.getpid()}"
    draft.write_text(json.dumps(vars(place) if place else {}))
    draft.replace(folder / CARD)


def _announced(folder: Path) -> Place | None:
    card = json.loads((folder / CARD).read_text())
    return Place(**card) if card else None


def trial_tags(parent: str, trial_id: int) -> dict[str, str]:
    return {KEY: f"{parent}/{trial_id}", TRIAL: str(trial_id)}


def _new_spool(folder: Path) -> str:
    """Its URI. MLflow makes the folder when something is logged."""
    return (folder.absolute() / SPOOLS / uuid.uuid4().hex).as_uri()


def _variables(target: Place | str, trial: Trial | None) -> dict[str, str | None]:
    """Those that lead to the study's run, or to the spool with that URI."""
    common = {
        "MLFLOW_RUN_ID": None,
        "MLFLOW_EXPERIMENT_NAME": None,
        "MLFLOW_DISABLE_TELEMETRY": os.environ.get("MLFLOW_DISABLE_TELEMETRY", "true"),
    }
    if isinstance(target, str):
        return common | {
            "MLFLOW_TRACKING_URI": target,
            "MLFLOW_ALLOW_FILE_STORE": "true",  # a database would take seconds to make
            "MLFLOW_EXPERIMENT_ID": None,
            "MLFLOW_RUN_CONTEXT": json.dumps({TRIAL: str(trial.id)} if trial else {}),
        }
    tags = {PARENT: target.parent, OPEN: "true"}
    tags |= trial_tags(target.parent, trial.id) if trial else {}
    return common | {
        "MLFLOW_TRACKING_URI": target.uri,
        "MLFLOW_EXPERIMENT_ID": target.experiment,
        "MLFLOW_RUN_CONTEXT": json.dumps(tags),
    }


@dataclass(frozen=True)
class TrialTracker:
    folder: Path  # the study's
    uri: str  # with any password, which the card lacks
    first: Place | None  # the card at the start, for a node that cannot read it
    threads: bool = False  # the trials share this process, and so its environment

    @classmethod
    def awaited(cls, folder: Path) -> "TrialTracker":
        """Once the mirror has made the database and the study's run, or has failed to."""
        deadline = time.monotonic() + _PATIENCE
        first = None
        while time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                first = _announced(folder)
                break
            time.sleep(0.05)
        return cls(folder, full_uri(Store(folder)), first)

    def place(self) -> Place | None:
        """The study's run, if a trial can log under it now."""
        try:
            place = _announced(self.folder)
        except OSError:
            place = self.first
        if place and place.uri == starred(self.uri):
            place = replace(place, uri=self.uri)
        return place if place and place.is_usable() else None

    def _target(self, trial: Trial) -> Place | str:
        return self.place() or _new_spool(trial.dir or self.folder)

    def environment(self, trial: Trial) -> dict[str, str]:
        merged = dict(os.environ) | _variables(self._target(trial), trial)
        return {key: value for key, value in merged.items() if value is not None}

    @contextmanager
    def logging_to(self, target: Place | str, trial: Trial | None) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(environment.variables(_variables(target, trial)))
            if isinstance(target, str):
                stack.enter_context(environment.choices_aside(self.uri, target))
            stack.enter_context(environment.runs_aside())
            yield

    @contextmanager
    def session(self) -> Iterator[None]:
        """Around a whole run whose trials may be called in this process."""
        session = _sessions[self.folder] = _Session(self)
        try:
            with session.stack, environment.runs_aside():
                session.go_to(self.place())
                yield
        finally:
            del _sessions[self.folder]

    @contextmanager
    def around(self, trial: Trial) -> Iterator[None]:
        if not self.threads:
            with self.logging_to(self._target(trial), trial):
                yield
            return
        with _sessions[self.folder].joined() as place:
            try:
                with environment.runs_aside():
                    yield
            finally:
                _claim_last_run(trial, place)


def _claim_last_run(trial: Trial, place: Place | None) -> None:
    """MLflow keeps a last run for each thread, and each threaded trial has a new one."""
    mlflow = sys.modules.get("mlflow")
    with suppress(Exception):  # a result must not be lost to MLflow's troubles
        run = mlflow.last_active_run() if mlflow else None
        if mlflow and run:
            tags = trial_tags(place.parent, trial.id) if place else {TRIAL: str(trial.id)}
            for key, value in tags.items():
                mlflow.MlflowClient().set_tag(run.info.run_id, key, value)


class _Session:
    """Where a whole process logs. Moving it would cut off the runs that its threads have begun."""

    def __init__(self, tracker: TrialTracker) -> None:
        self.tracker, self.stack = tracker, ExitStack()
        self._place: Place | None = None
        self._spool = _new_spool(tracker.folder)
        self._running = 0
        self._changed = threading.Condition()

    def go_to(self, place: Place | None) -> None:
        self.stack.close()
        self._place = place
        self.stack.enter_context(environment.variables(_variables(place or self._spool, None)))
        if place is None:
            self.stack.enter_context(environment.choices_aside(self.tracker.uri, self._spool))

    @contextmanager
    def joined(self) -> Iterator[Place | None]:
        """Around a trial on a thread."""
        with self._changed:
            self._move_if_due()
            self._running += 1
        try:
            yield self._place
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _move_if_due(self) -> None:
        """A move to the spool waits for the running trials. A move back is merely put off."""
        place = self.tracker.place()
        while self._place and not place and self._is_in_use():
            self._changed.wait(1)
            place = self.tracker.place()
        if place != self._place and not self._is_in_use():
            self.go_to(place)
        if self._place is None:
            _make_spool(self._spool)

    def _is_in_use(self) -> bool:
        return self._running > 0 and "mlflow" in sys.modules


def _make_spool(uri: str) -> None:
    """Threads that made it at the same moment would fail."""
    from mlflow import MlflowClient

    MlflowClient(uri)


_sessions: dict[Path, _Session] = {}  # by the study's folder
