"""The stage on which a function's parts run: one process, with one `trial.dir`."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import NamedTemporaryFile

from orchestrator.execution.evaluator import Evaluator, with_lasting_paths
from orchestrator.execution.folders import captured, mask_output
from orchestrator.execution.function import Function
from orchestrator.execution.processes.process import JOURNAL, Journal, TrialFailure, with_last_words
from orchestrator.execution.processes.resident import Resident, resident
from orchestrator.execution.reports import served, through
from orchestrator.execution.running import SetUps
from orchestrator.execution.view import View
from orchestrator.trial import Outcome, Trial

Attempt = Callable[[Trial, Path, threading.Event], Outcome]
_TEARDOWN = 120  # seconds for a child to stop what it has set up, as a command's tear-down has


def function_stage(
    evaluator: Evaluator, function: Function, trial: Trial, folder: Path
) -> "StageHere | StageInChild":
    view = evaluator.view(folder)
    if evaluator.can_call_here(view):
        return StageHere(evaluator, function, folder, view and view.reused())
    return StageInChild(evaluator, trial, folder, view)


class StageHere:
    def __init__(
        self, evaluator: Evaluator, function: Function, folder: Path | None, view: View | None
    ) -> None:
        """`folder` gets what the tear-down prints, if the evaluator captures that."""
        self._evaluator = replace(evaluator, root=view.folder) if view else evaluator
        self._function = function
        self._folder = folder
        self._view = view
        self._set_ups = SetUps()

    @contextmanager
    def standing(self, stop: threading.Event) -> Iterator[Attempt]:
        with ExitStack() as stack:
            if self._view:
                stack.enter_context(self._view.entered(may_mount=False))
            if self._folder and self._evaluator.capture:
                stack.enter_context(captured(self._folder, self._evaluator.mask))
            stack.enter_context(self._set_ups)
            yield self._attempt

    def _attempt(self, part: Trial, folder: Path, stop: threading.Event) -> Outcome:
        """The time of `trial.once` is the trial's, so the part counts as begun that much later."""
        evaluator, view, set_ups = self._evaluator, self._view, self._set_ups
        began, before = time.time(), set_ups.seconds
        call = partial(evaluator.call, self._function, part, folder, set_ups=set_ups)
        outcome = replace(evaluator.judged(call), started=began + set_ups.seconds - before)
        return with_lasting_paths(outcome, view) if view else outcome

    def trouble(self) -> str | None:
        return self._set_ups.trouble

    def used_old_build(self) -> bool:
        return False


class StageInChild:
    """The child has a `StageHere`. It is sent each part, and None once there are no more."""

    def __init__(self, evaluator: Evaluator, trial: Trial, folder: Path, view: View | None) -> None:
        self._evaluator = evaluator
        self._trial = trial
        self._folder = folder
        self._view = view
        self._trouble: str | None = None
        self._is_idle = False  # whether the child is waiting for a request

    @contextmanager
    def standing(self, stop: threading.Event) -> Iterator[Attempt]:
        evaluator, folder = self._evaluator, self._folder
        try:
            with self._child() as child, Connection(os.dup(child.line.fileno())) as pipe:
                child.await_view(stop.is_set)
                self._answer(child, pipe, evaluator.timeout, stop)
                yield partial(self._attempt, child, pipe)
                if self._is_idle:
                    self._tear_down(child, pipe, stop)
            if problem := Journal.of(folder).problem:
                raise TrialFailure(problem)
        finally:
            (folder / JOURNAL).unlink(missing_ok=True)

    @contextmanager
    def _child(self) -> Iterator[Resident]:
        import cloudpickle

        evaluator, view = self._evaluator, self._view
        inner = replace(evaluator.for_child(view), capture=True)
        report = partial(evaluator.reports, self._trial.id)
        with NamedTemporaryFile() as file, served(report) as reports:
            # The child needs our import path before it can unpickle the function.
            file.write(pickle.dumps(sys.path) + cloudpickle.dumps(inner))
            file.flush()
            program = f"import {__name__} as m; m._main()"
            with resident(
                [sys.executable, "-Puc", program, file.name, str(reports)],
                self._folder,
                plan=view.plan if view else {},
                pass_fds=[reports, *evaluator.held],
                mask=evaluator.mask,
            ) as child:
                yield child

    def _answer(
        self, child: Resident, pipe: Connection, timeout: float, stop: threading.Event
    ) -> object:
        self._is_idle = False
        child.await_word(time.monotonic(), timeout, stop.is_set)
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            raise TrialFailure("it ended its process without a result") from None
        self._is_idle = True
        return answer

    def _attempt(
        self, child: Resident, pipe: Connection, part: Trial, folder: Path, stop: threading.Event
    ) -> Outcome:
        evaluator = self._evaluator

        def run(_: object) -> object:
            with suppress(OSError):  # the wait for its answer will say how it has ended
                pipe.send((part, folder))
            try:
                return self._answer(child, pipe, evaluator.timeout, stop)
            except TrialFailure as failure:
                child.end()
                mask_output(folder, evaluator.mask)
                raise with_last_words(failure, folder) from None

        outcome = evaluator.judged(run)
        return with_lasting_paths(outcome, self._view) if self._view else outcome

    def _tear_down(self, child: Resident, pipe: Connection, stop: threading.Event) -> None:
        try:
            pipe.send(None)
            trouble = self._answer(child, pipe, _TEARDOWN, stop)
        except (TrialFailure, OSError) as failure:
            trouble = f"the tear-down did not finish: {failure}"
        else:
            child.await_end(min(self._evaluator.timeout, _TEARDOWN), stop.is_set)
        self._trouble = str(trouble) if trouble else None

    def trouble(self) -> str | None:
        return self._trouble

    def used_old_build(self) -> bool:
        return False


def _serve(file: str, reports: int, pipe: Connection) -> None:
    with Path(file).open("rb") as stream:
        sys.path[:] = pickle.load(stream)
        evaluator = pickle.load(stream)
    evaluator = replace(evaluator, reports=through(reports))
    stage = StageHere(evaluator, evaluator.objective, None, None)
    evaluator.objective.load(evaluator.root)  # so that no workload is charged for the imports
    never = threading.Event()
    with stage.standing(never) as attempt:
        pipe.send("ready")
        while request := pipe.recv():
            part, folder = request
            pipe.send(attempt(part, folder, never))
    pipe.send(stage.trouble())


def _main() -> None:
    """Runs in the child. SIGTERM unwinds it, so that what it has set up is stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    file, reports, line = sys.argv[1:]
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        _serve(file, int(reports), Connection(int(line)))
