"""Turns one trial into an outcome, whatever the objective does."""

import math
import os
import pickle
import shutil
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.execution.command import Command
from orchestrator.execution.function import Function
from orchestrator.execution.process import STDERR, STDOUT, TrialFailure, supervise
from orchestrator.problem.goal import Goal
from orchestrator.trial import Outcome, Trial


@dataclass(frozen=True)
class Evaluator:
    objective: Function | Command
    goal: Goal = field(default_factory=Goal)
    root: Path = Path()  # where the user's files are
    study: Path | None = None  # the trials' folders go under it; None makes them temporary
    timeout: float = math.inf
    capture: bool = False  # keep what a function prints; never with threads
    isolate: bool = False  # call a function in a process of its own, as a timeout also does

    @property
    def stays_in_process(self) -> bool:
        return (
            isinstance(self.objective, Function) and not self.isolate and self.timeout == math.inf
        )

    def folder(self, trial: Trial) -> Path | None:
        return self.study and self.study / "trials" / str(trial.id)

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        with _fresh(self.folder(trial)) as folder:
            started = time.time()
            outcome = self._attempt(replace(trial, dir=folder), folder, stop)
        worker = f"{socket.gethostname()}:{os.getpid()}"
        return replace(outcome, worker=worker, started=started, finished=time.time())

    def _attempt(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        try:
            if isinstance(self.objective, Command):
                result = self.objective.run(trial, self.root, folder, self.timeout, stop)
            elif not self.stays_in_process:
                return self._in_child(trial, folder, stop)
            elif self.capture:
                with _captured(folder):
                    result = self.objective.call(trial, self.root)
            else:
                result = self.objective.call(trial, self.root)
            return self.goal.judge(result)
        except TrialFailure as failure:
            return Outcome(error=str(failure))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            where = [f"  at {f.filename}:{f.lineno}, in {f.name}" for f in frames[2:][-5:]]
            return Outcome(error="\n".join([f"{type(error).__name__}: {error}"[:2000], *where]))

    def _in_child(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        import cloudpickle

        inner = replace(self, timeout=math.inf, isolate=False, capture=False)
        with TemporaryDirectory() as scratch:
            call, answer = Path(scratch, "call"), Path(scratch, "answer")
            call.write_bytes(pickle.dumps(sys.path) + cloudpickle.dumps((inner, trial, folder)))
            child = [sys.executable, "-Puc", f"import {__name__} as m; m._child_main()", scratch]
            supervise(child, Path.cwd(), folder, self.timeout, stop)
            if not answer.exists():
                raise TrialFailure("the function ended its process without a result")
            return pickle.loads(answer.read_bytes())


@contextmanager
def _fresh(folder: Path | None) -> Iterator[Path]:
    """An empty folder, which is kept only if the trial leaves something in it."""
    if folder is None:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    yield folder
    with suppress(OSError):
        for file in (folder / STDOUT, folder / STDERR):
            if file.exists() and not file.stat().st_size:
                file.unlink()
        folder.rmdir()


@contextmanager
def _captured(folder: Path) -> Iterator[None]:
    """Redirects the descriptors too, for the sake of C libraries and child processes."""
    with (folder / STDOUT).open("w") as out, (folder / STDERR).open("w") as err:
        saved = {1: os.dup(1), 2: os.dup(2)}
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        try:
            with redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
                try:
                    yield
                finally:
                    sys.stdout.flush()
                    sys.stderr.flush()
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


def _child_main() -> None:
    with Path(sys.argv[1], "call").open("rb") as stream:
        sys.path[:] = pickle.load(stream)
        evaluator, *arguments = pickle.load(stream)
    result = evaluator._attempt(*arguments, threading.Event())
    Path(sys.argv[1], "answer").write_bytes(pickle.dumps(result))
