"""One pass of the mirror over its studies, and what it does when some cannot be logged."""

from contextlib import suppress
from pathlib import Path

from mlflow.exceptions import MlflowException

from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.parent import sweep_run
from orchestrator.integrations.mlflow.places import announce
from orchestrator.integrations.mlflow.runs import StudyRun
from orchestrator.integrations.mlflow.uploads import Uploads

_REPORTS = 10  # in a larger sweep only the parent run gets one, for each takes seconds
_REFUSALS = 400, 404  # HTTP's answers about one run, as when it was deleted in the UI


class Mirror:
    def __init__(self, folders: list[Path], uploads: Uploads) -> None:
        self.folders = folders
        self.uploads = uploads
        self.runs: dict[Path, StudyRun] = {}  # of the studies that have reached MLflow
        self._spooling: set[Path] = set()  # the studies whose trials were told to spool

    def one_pass(self, *, last: bool) -> None:
        """A study that cannot be read or logged holds up no other. An outage ends the pass."""
        problems: dict[Path, Exception] = {}
        try:
            for folder in self.folders:
                if problem := self._sync(folder, last=last):
                    problems[folder] = problem
        except Exception:
            self._divert(set(self.folders))
            raise

        unusable = set()
        for folder, problem in problems.items():
            if isinstance(problem, UserError) or folder not in self.runs:
                unusable.add(folder)
        self._divert(unusable)
        if last:
            self._finish_sweep()
        if problems:
            raise next(iter(problems.values()))

    def _sync(self, folder: Path, *, last: bool) -> Exception | None:
        """Returns a problem that is this study's alone, and raises any other."""
        try:
            if folder not in self.runs:
                self.runs[folder] = StudyRun(folder, self.uploads, sweep_run(folder))
            self.runs[folder].sync(last=last)
            if last and len(self.folders) <= _REPORTS:
                self.runs[folder].log_report()
        except UserError as problem:
            return problem
        except MlflowException as problem:
            if problem.get_http_status_code() not in _REFUSALS:
                raise
            return self._deleted_experiment(folder) or problem
        return None

    def _deleted_experiment(self, folder: Path) -> UserError | None:
        try:
            if folder in self.runs:
                self.runs[folder].check_experiment()
        except UserError as deleted:
            return deleted
        return None

    def _finish_sweep(self) -> None:
        if not self.runs:
            return
        any_study = next(iter(self.runs))
        if sweep := sweep_run(any_study):
            sweep.finish(self.uploads)

    def _divert(self, folders: set[Path]) -> None:
        """The trials of these studies spool from now on, and those of the others do not."""
        without_run = folders - self.runs.keys()
        changed = folders ^ self._spooling
        for folder in without_run | changed:
            place = None if folder in folders else self.runs[folder].place
            with suppress(OSError):
                announce(folder, place)
        self._spooling = folders
