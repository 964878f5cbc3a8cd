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
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.integrations.mlflow.follower import Logged
from orchestrator.integrations.mlflow.ui import experiment_page, run_page
from orchestrator.secrecy.variables import censored

if TYPE_CHECKING:
    from orchestrator.integrations.mlflow.passes import Mirror

_PAUSE = 1.0  # seconds between passes
_LONGEST_PAUSE = 15  # seconds: the pause doubles up to this while passes fail
_LAST_TRIES = 3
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


def main(folders: list[Path]) -> None:
    finishing = threading.Event()
    threading.Thread(target=_listen, args=[finishing], daemon=True).start()
    warnings.simplefilter("ignore")
    mirror = start(folders)
    pause = _PAUSE
    while not finishing.is_set():
        pause = _PAUSE if try_pass(mirror) else min(2 * pause, _LONGEST_PAUSE)
        finishing.wait(pause)
    print(json.dumps(asdict(finish(mirror))), flush=True)


def _listen(finishing: threading.Event) -> None:
    if not os.read(0, 1):
        os._exit(1)
    finishing.set()


def start(folders: list[Path]) -> "Mirror":
    """Only this loads MLflow, which takes seconds, so that `main` is listening by then."""
    from orchestrator.integrations.mlflow.passes import Mirror
    from orchestrator.integrations.mlflow.uploads import Uploads

    uploads = Uploads(lambda error: _warn_once(_NOT_UPLOADED, error))
    return Mirror(folders, uploads)


def try_pass(mirror: "Mirror") -> bool:
    """Returns whether it worked."""
    try:
        mirror.one_pass(last=False)
    except Exception as error:  # whatever ails MLflow must not stop a study
        _warn_once(_NOT_LOGGED, error)
        return False
    return True


def finish(mirror: "Mirror") -> Logged:
    """Logs and uploads all that is left, and returns the answer for `follow`."""
    is_logged = _last_pass(mirror)
    is_uploaded = mirror.uploads.finish()
    if not is_logged:
        return Logged()
    first = mirror.runs[mirror.folders[0]].place
    return Logged(
        run_page=run_page(first.experiment, first.parent),
        experiment_page=experiment_page(first.experiment),
        lacks_artifacts=not is_uploaded,
    )


def _last_pass(mirror: "Mirror") -> bool:
    """Returns whether it worked. It tries again only if MLflow has been reached before."""
    for attempt in range(1, _LAST_TRIES + 1):
        try:
            mirror.one_pass(last=True)
            return True
        except Exception as error:
            if attempt == _LAST_TRIES or not mirror.runs:
                _warn_once(_NOT_LOGGED, error)
                break
            time.sleep(_PAUSE)
    return False


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
    os._exit(0)  # the runner is waiting, and unloading MLflow would take a second
