"""Turns one trial into an outcome, whatever the objective does."""

import json
import math
import os
import pickle
import shlex
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from orchestrator.execution.command import TEARDOWN, Command
from orchestrator.execution.folders import captured, fresh, tidy
from orchestrator.execution.function import Function
from orchestrator.execution.process import STDERR, STDOUT, TrialFailure, last_lines, supervise
from orchestrator.execution.reports import PrintedSteps, Reports, served, through, unheard
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import averaged, judge
from orchestrator.trial import Outcome, Trial, running


class Tracker(Protocol):
    """Leads what a trial logs for itself to that trial's place."""

    def environment(self, trial: Trial) -> dict[str, str]:
        """All of a command's."""

    def around(self, trial: Trial) -> AbstractContextManager[None]:
        """For the call of a function."""


@contextmanager
def as_running(trial: Trial, reports: Reports, tracker: Tracker | None) -> Iterator[Trial]:
    """The trial as a function gets it, which is also `current_trial()` inside this block."""
    trial = trial.reporting(partial(reports, trial.id))
    token = running.set(trial)
    try:
        with tracker.around(trial) if tracker else nullcontext():
            yield trial
    finally:
        running.reset(token)


@dataclass(frozen=True)
class Evaluator:
    objective: Function | Command
    goal: Goal = field(default_factory=Goal)
    root: Path = Path()  # where the user's files are
    study: Path | None = None  # the trials' folders go under it; None makes them temporary
    timeout: float = math.inf
    capture: bool = False  # keep what a function prints; never with threads
    isolate: bool = False  # call a function in a process of its own, as a timeout also does
    reports: Reports = unheard
    max_step: float | None = None  # with early stopping, or a budget of steps
    tracker: Tracker | None = None
    repeats: int = 1
    side_by_side: bool = False  # whether other trials may be running from the same `root`
    held: tuple[int, ...] = ()  # descriptors that a trial's processes keep open

    @property
    def stays_in_process(self) -> bool:
        return (
            isinstance(self.objective, Function) and not self.isolate and self.timeout == math.inf
        )

    def folder(self, trial: Trial) -> Path | None:
        return self.study and self.study / "trials" / str(trial.id)

    def for_trial(self, trial: Trial) -> "Evaluator":
        """A probe has the id of a finished trial, whose files and reports it must leave alone."""
        return replace(self, study=None, reports=unheard) if trial.is_probe else self

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        return self.for_trial(trial)._evaluate(trial, stop)

    def _evaluate(self, trial: Trial, stop: threading.Event) -> Outcome:
        with fresh(self.folder(trial)) as (folder, held):
            started, outcomes, own = time.time(), list[Outcome](), replace(self, held=held)
            while len(outcomes) < self.repeats and not (outcomes and outcomes[-1].error):
                (place := folder / f"repeat-{len(outcomes) + 1}" if outcomes else folder).mkdir(
                    parents=True, exist_ok=True
                )
                outcomes.append(own._attempt(replace(trial, dir=place), place, stop))
                if place != folder:
                    tidy(place)
        outcome = averaged(self.goal, outcomes)
        worker = f"{socket.gethostname()}:{os.getpid()}"
        return replace(outcome, worker=worker, started=started, finished=time.time())

    def _attempt(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        try:
            if isinstance(self.objective, Command):
                result = self._command(self.objective, trial, folder, stop)
            elif not self.stays_in_process:
                return self._in_child(trial, folder, stop)
            else:
                with (
                    captured(folder) if self.capture else nullcontext(),
                    as_running(trial, self.reports, self.tracker) as own,
                ):
                    result = self.objective.call(own, self.root)
            return self._with_warning(judge(self.goal, result), folder)
        except TrialFailure as failure:
            return Outcome(error=str(failure))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            where = [f"  at {f.filename}:{f.lineno}, in {f.name}" for f in frames[2:][-5:]]
            return Outcome(error="\n".join([f"{type(error).__name__}: {error}"[:2000], *where]))

    def _with_warning(self, outcome: Outcome, folder: Path) -> Outcome:
        """A failed tear-down leaves the result standing."""
        if isinstance(self.objective, Command) and self.objective.teardown:
            said = last_lines(folder / STDERR, 2000)[-1:]
            if said and said[0].startswith("the tear-down "):
                return replace(outcome, attributes=outcome.attributes | {TEARDOWN: said[0]})
        return outcome

    def _command(self, command: Command, trial: Trial, folder: Path, stop: threading.Event) -> Any:
        call, needed = command.call(trial, folder), list(self.goal.outcomes)
        own = {
            "params.json": json.dumps(trial.plain),
            "command.sh": f"cd {shlex.quote(str(self.root))}\n{call}\n",
        }
        replace(call, files=own | call.files).write_files(folder)
        environment = (
            self.tracker.environment(trial) if self.tracker else dict(os.environ)
        ) | call.environment
        stages = {"setup": call.setup, "teardown": call.teardown, "log": str(folder / "setup.txt")}
        options: Any = {"cwd": self.root, "stages": stages, "pass_fds": self.held}
        run: Any = partial(supervise, call.arguments, folder, self.timeout, **options)
        if not self.max_step:
            run(stop.is_set, env=environment)
            return command.result(folder, needed)
        steps = PrintedSteps(
            folder / STDOUT, partial(self.reports, trial.id), self.max_step, self.goal
        )
        try:
            run(
                lambda: stop.is_set() or steps.should_stop(),
                env=environment | {"PYTHONUNBUFFERED": "1"},
            )
        finally:
            steps.should_stop(running=False)
        try:
            result = command.result(folder, needed)
        except TrialFailure:
            if (result := steps.last) is None:
                raise
        if isinstance(result, dict):
            result.pop("step", None)
        return result

    def _in_child(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        import cloudpickle

        inner = replace(self, timeout=math.inf, isolate=False, capture=False, reports=unheard)
        with TemporaryDirectory() as scratch, served(partial(self.reports, trial.id)) as pipe:
            call, answer = Path(scratch, "call"), Path(scratch, "answer")
            call.write_bytes(pickle.dumps(sys.path) + cloudpickle.dumps((inner, trial, folder)))
            child = [sys.executable, "-Puc", f"import {__name__} as m; m._child_main()", scratch]
            supervise(
                [*child, str(pipe)], folder, self.timeout, stop.is_set, pass_fds=[pipe, *self.held]
            )
            if not answer.exists():
                raise TrialFailure("the function ended its process without a result")
            return pickle.loads(answer.read_bytes())


def _child_main() -> None:
    with Path(sys.argv[1], "call").open("rb") as stream:
        sys.path[:] = pickle.load(stream)
        evaluator, *arguments = pickle.load(stream)
    evaluator = replace(evaluator, reports=through(int(sys.argv[2])))
    result = evaluator._attempt(*arguments, threading.Event())
    Path(sys.argv[1], "answer").write_bytes(pickle.dumps(result))
