"""A program that copies the studies in the folders that it is given into MLflow, as they grow.

A line on standard input asks for a last pass, whose result is printed as JSON. If the input closes
without one, the runner was killed, and this stops at once to make way for the next.
"""

import json
import os
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.follower import INCOMPLETE
from orchestrator.integrations.mlflow.tracker import announce
from orchestrator.secrecy.variables import censored

_REPORTS = 10  # in a larger sweep only the parent run gets one, for each takes seconds
_NOT_LOGGED = (
    "cannot log to MLflow: {}\n"
    "Nothing is lost: logging catches up when it can, or with `addbo sync`."
)
_NOT_UPLOADED = (
    "cannot upload artifacts to MLflow: {}\n"
    "Metrics do not wait for them. They are sent when it is possible, or with `addbo sync`."
)
_warned: set[str] = set()


def _warn_once(message: str, error: Exception) -> None:
    if message not in _warned:
        _warned.add(message)
        reason = censored(str(error)).strip().partition("\n")[0][:600]
        print(f"warning: {message.format(reason)}", file=sys.stderr)


class Mirror:
    """It imports MLflow, which is slow, only once it is made."""

    def __init__(self, folders: list[Path]) -> None:
        from orchestrator.integrations.mlflow.uploads import Uploads

        self.folders = folders
        self.runs: dict[Path, Any] = {}
        self.uploads = Uploads(lambda error: _warn_once(_NOT_UPLOADED, error))
        self._spooling: set[Path] = set()  # the studies whose trials were told to

    def one_pass(self, *, last: bool) -> None:
        """A study that cannot be read or logged holds up no other. An outage ends the pass."""
        from orchestrator.integrations.mlflow.parent import sweep_run

        problems: dict[Path, Exception] = {}
        try:
            for folder in self.folders:
                if problem := self._sync(folder, last=last):
                    problems[folder] = problem
        except Exception:
            self._divert(set(self.folders))
            raise
        gone = {folder for folder, problem in problems.items() if isinstance(problem, UserError)}
        self._divert(gone | (problems.keys() - self.runs.keys()))
        if last and self.runs and (parent := sweep_run(next(iter(self.runs)))):
            parent.finish(self.uploads)
        if problems:
            raise next(iter(problems.values()))

    def _sync(self, folder: Path, *, last: bool) -> Exception | None:
        """Returns a problem that is this study's alone."""
        from mlflow.exceptions import MlflowException

        from orchestrator.integrations.mlflow.parent import sweep_run
        from orchestrator.integrations.mlflow.runs import StudyRun

        try:
            if folder not in self.runs:
                self.runs[folder] = StudyRun(folder, self.uploads, sweep_run(folder))
            self.runs[folder].sync(last=last)
            if last and len(self.folders) <= _REPORTS:
                self.runs[folder].log_report()
        except UserError as problem:
            return problem
        except MlflowException as problem:  # as for a run that was deleted in the UI
            if problem.get_http_status_code() not in (400, 404):
                raise
            return self._cause(folder) or problem
        return None

    def _cause(self, folder: Path) -> UserError | None:
        try:
            if folder in self.runs:
                self.runs[folder].check_experiment()
        except UserError as deleted:
            return deleted
        return None

    def _divert(self, folders: set[Path]) -> None:
        """The trials of these studies spool from now on, and those of the others do not."""
        for folder in (folders - self.runs.keys()) | (folders ^ self._spooling):
            with suppress(OSError):
                announce(folder, None if folder in folders else self.runs[folder].place)
        self._spooling = folders


def main(folders: list[Path]) -> None:
    finishing = threading.Event()

    def listen() -> None:
        if not os.read(0, 1):
            os._exit(1)
        finishing.set()

    threading.Thread(target=listen, daemon=True).start()
    warnings.simplefilter("ignore")
    mirror = Mirror(folders)
    pause = 1.0
    while not finishing.is_set():
        try:
            mirror.one_pass(last=False)
            pause = 1.0
        except Exception as error:  # whatever ails MLflow must not stop a study
            _warn_once(_NOT_LOGGED, error)
            pause = min(2 * pause, 15)
        finishing.wait(pause)
    logged = _last_pass(mirror)
    uploaded = mirror.uploads.finish()
    if logged:
        links = mirror.runs[folders[0]].links()
        print(json.dumps(links if uploaded else links | {INCOMPLETE: "artifacts"}), flush=True)


def _last_pass(mirror: Mirror) -> bool:
    for tries_left in (2, 1, 0):
        try:
            mirror.one_pass(last=True)
            return True
        except Exception as error:
            if not (tries_left and mirror.runs):  # if it has worked before, this may pass
                _warn_once(_NOT_LOGGED, error)
                break
            time.sleep(1)
    return False


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
    os._exit(0)  # the runner is waiting, and unloading MLflow would take a second
