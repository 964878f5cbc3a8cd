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
from orchestrator.integrations.mlflow.follower import without_password
from orchestrator.integrations.mlflow.tracker import announce

_REPORTS = 10  # in a larger sweep only the parent run gets one, for each takes seconds


def _one_pass(folders: list[Path], runs: dict[Path, Any], *, last: bool) -> None:
    """A study that cannot be read holds up no other. An outage ends the pass."""
    from mlflow.exceptions import MlflowException  # slow, so only once `listen` is running

    from orchestrator.integrations.mlflow.parent import sweep_run
    from orchestrator.integrations.mlflow.runs import StudyRun

    problems: list[Exception] = []
    for folder in folders:
        try:
            if folder not in runs:
                runs[folder] = StudyRun(folder, sweep_run(folder))
            runs[folder].sync(last=last)
            if last and len(folders) <= _REPORTS:
                runs[folder].log_report()
        except UserError as problem:
            problems.append(problem)
        except MlflowException as problem:  # as for a run that was deleted in the UI
            if problem.get_http_status_code() not in (400, 404):
                raise
            problems.append(problem)
    if last and runs and (parent := sweep_run(next(iter(runs)))):
        parent.finish()
    if problems:
        raise problems[0]


def main(folders: list[Path]) -> None:
    finishing = threading.Event()

    def listen() -> None:
        if not os.read(0, 1):
            os._exit(1)
        finishing.set()

    threading.Thread(target=listen, daemon=True).start()
    warnings.simplefilter("ignore")
    runs: dict[Path, Any] = {}
    warned, pause, tries = False, 1.0, 3
    while True:
        last = finishing.is_set()
        try:
            _one_pass(folders, runs, last=last)
        except Exception as error:  # whatever ails MLflow must not stop a study
            if last and runs and (tries := tries - 1):  # it has worked, so this may pass
                time.sleep(1)
                continue
            if not warned:
                reason = without_password(str(error)).strip().partition("\n")[0][:300]
                print(
                    f"warning: cannot log to MLflow: {reason}\n"
                    "Nothing is lost: logging catches up when it can, or with `addbo sync`.",
                    file=sys.stderr,
                )
            for folder in set(folders) - set(runs):
                with suppress(OSError):
                    announce(folder)
            warned, pause = True, min(2 * pause, 15)
        else:
            pause = 1.0
            if last:
                print(json.dumps(runs[folders[0]].links()), flush=True)
        if last:
            return
        finishing.wait(pause)


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
    os._exit(0)  # the runner is waiting, and unloading MLflow would take a second
