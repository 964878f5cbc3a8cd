"""Turns one trial into an outcome, whatever the objective does."""

import math
import os
import shutil
import socket
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from orchestrator.execution.commands.command import TEARDOWN, Command
from orchestrator.execution.commands.command_run import CommandRun
from orchestrator.execution.folders import captured, fresh, locked, tidy
from orchestrator.execution.function import Function
from orchestrator.execution.processes import child, offspring
from orchestrator.execution.processes.process import JOURNAL, Journal, TrialFailure
from orchestrator.execution.processes.will import Will
from orchestrator.execution.reports import Recorded, Reports, unheard
from orchestrator.execution.view import WORK, View, new_scratch
from orchestrator.execution.view.survey import is_small
from orchestrator.problem.conventions import has_failed, possible_values
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import averaged, judge
from orchestrator.secrecy import variables
from orchestrator.secrecy.mask import NO_MASK, Mask
from orchestrator.stopping.ending import gave_up
from orchestrator.trial import Outcome, Trial, running

_UNFINISHED = "the tear-down had not finished when the run was cut off (see setup.txt)"
_old_builds: dict[tuple[Path, str], set[str]] = defaultdict(set)  # by root and tear-down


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
    mask: Mask = NO_MASK

    @property
    def stays_in_process(self) -> bool:
        return (
            isinstance(self.objective, Function) and not self.isolate and self.timeout == math.inf
        )

    def resolved(self) -> "Evaluator":
        """With the values that this process has for the command's variables, wherever it runs."""
        objective = self.objective
        if isinstance(objective, Command):
            objective = objective.resolved()
        return replace(self, objective=objective, mask=variables.mask())

    def folder(self, trial: Trial) -> Path | None:
        return self.study and self.study / "trials" / str(trial.id)

    def for_trial(self, trial: Trial) -> "Evaluator":
        """A probe has the id of a finished trial, whose files and reports it must leave alone."""
        return replace(self, study=None, reports=unheard) if trial.is_probe else self

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        return self.for_trial(trial)._evaluate(trial, stop)

    def salvage(self, trial: Trial) -> Outcome | None:
        """The result of an earlier run of the trial, if its command had ended well."""
        folder = self.folder(trial)
        if not folder or not isinstance(self.objective, Command):
            return None
        outcomes = []
        for place in self._places(folder):
            journal = Journal.of(place)
            if journal.code != 0 or journal.problem or journal.stale:
                return None
            outcome = self._judged(partial(self._printed, self.objective, trial, place))
            if has_failed(outcome):
                return None
            outcomes.append(self._with_trouble(outcome, place))
        return replace(self._averaged(outcomes), finished=(place / JOURNAL).stat().st_mtime)

    def _places(self, folder: Path) -> list[Path]:
        """A folder for each repeat."""
        return [folder, *(folder / f"repeat-{count}" for count in range(2, self.repeats + 1))]

    def _evaluate(self, trial: Trial, stop: threading.Event) -> Outcome:
        lock = locked(None if self.stays_in_process else self.folder(trial))
        with lock as held, fresh(self.folder(trial)) as folder:
            started, outcomes = time.time(), []
            holding = replace(self, held=held)
            for place in self._places(folder):
                place.mkdir(parents=True, exist_ok=True)
                outcomes.append(holding._attempt(replace(trial, dir=place), place, stop))
                if place != folder:
                    tidy(place)
                if has_failed(outcomes[-1]):
                    break
        if self.stays_in_process and offspring.ended_since(started):
            return Outcome(error="stopped")
        worker = f"{socket.gethostname()}:{os.getpid()}"
        outcome = self._averaged(outcomes)
        return replace(outcome, worker=worker, started=started, finished=time.time())

    def _averaged(self, outcomes: list[Outcome]) -> Outcome:
        outcome = averaged(self.goal, outcomes)
        error, attributes = self.mask.tree([outcome.error, outcome.attributes])
        outcome = replace(outcome, error=error, attributes=attributes)
        for repeat in outcomes:
            if TEARDOWN in repeat.attributes:
                trouble = {TEARDOWN: repeat.attributes[TEARDOWN]}
                return replace(outcome, attributes=outcome.attributes | trouble)
        return outcome

    def _attempt(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        view = self._view(folder)
        if isinstance(self.objective, Command):
            outcome = self._built_afresh(self.objective, trial, folder, stop, view)
        elif self.stays_in_process and (not view or is_small(view.root)):
            view = view and replace(view, scratch=_reused_scratch(view.root))
            outcome = self._judged(partial(self._here, self.objective, trial, folder, view))
        else:
            outcome = self._judged(lambda _: self._in_child(trial, folder, stop, view))
        return _with_lasting_paths(outcome, view) if view else outcome

    def _built_afresh(
        self, command: Command, trial: Trial, folder: Path, stop: threading.Event, view: View | None
    ) -> Outcome:
        """`make` takes an old build in the user's folder for the trial's own, whatever the flags.

        The tear-down shows that by removing it. The trial then runs again in a view without it.
        """
        old_build = _old_builds[self.root, repr(command.teardown)]
        view = view and replace(view, without=tuple(old_build))
        outcome = self._judged(partial(self._command, command, trial, folder, stop, view))
        stale = Journal.of(folder).stale
        if view and stale:
            old_build.update(stale)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            view = replace(view, without=tuple(old_build))
            outcome = self._judged(partial(self._command, command, trial, folder, stop, view))
        return self._with_trouble(outcome, folder)

    def _view(self, folder: Path) -> View | None:
        """A Python callable has no folder of its own to be given a view of."""
        is_callable = isinstance(self.objective, Function) and callable(self.objective.target)
        if not self.side_by_side or is_callable:
            return None
        return View(self.root.resolve(), new_scratch(self.root), folder.absolute() / WORK)

    def _judged(self, run: Callable[[Reports], Any]) -> Outcome:
        """`run` is given the way to report. It returns a result, or a finished outcome."""
        recorded = Recorded(self.reports, self.goal)
        try:
            result = run(recorded if self.max_step else self.reports)
            outcome = result if isinstance(result, Outcome) else judge(self.goal, result)
        except TrialFailure as failure:
            return Outcome(error=str(failure))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            where = [f"  at {f.filename}:{f.lineno}, in {f.name}" for f in frames[3:][-5:]]
            message = self.mask.text(f"{type(error).__name__}: {error}")
            return Outcome(error="\n".join([message[:2000], *where]))
        if not self.max_step or recorded.stopped:
            return outcome
        for value in possible_values(outcome):
            if reason := gave_up(recorded.curve, value, self.max_step):
                return replace(outcome, value=None, error=reason, metric=None)
        return outcome

    def _with_trouble(self, outcome: Outcome, folder: Path) -> Outcome:
        """What went wrong in the tear-down is noted, and leaves the result standing."""
        journal = Journal.of(folder)
        if not (isinstance(self.objective, Command) and self.objective.teardown and journal.began):
            return outcome
        trouble = journal.trouble if journal.torn_down else _UNFINISHED
        if not trouble:
            return outcome
        return replace(outcome, attributes=outcome.attributes | {TEARDOWN: trouble})

    def _here(
        self, function: Function, trial: Trial, folder: Path, view: View | None, reports: Reports
    ) -> Any:
        with (
            view.entered(may_mount=False) if view else nullcontext(),
            captured(folder, self.mask) if self.capture else nullcontext(),
            as_running(trial, reports, self.tracker) as reporting,
        ):
            return function.call(reporting, view.folder if view else self.root)

    def _command(
        self,
        command: Command,
        trial: Trial,
        folder: Path,
        stop: threading.Event,
        view: View | None,
        reports: Reports,
    ) -> Any:
        environment = self.tracker.environment(trial) if self.tracker else dict(os.environ)
        run = CommandRun(command, trial, folder, self.goal, self.max_step, reports, self.mask)
        return run.execute(self.root, view, environment, self.timeout, stop, self.held)

    def _printed(self, command: Command, trial: Trial, folder: Path, reports: Reports) -> Any:
        run = CommandRun(command, trial, folder, self.goal, self.max_step, reports, self.mask)
        return run.result()

    def _in_child(
        self, trial: Trial, folder: Path, stop: threading.Event, view: View | None
    ) -> Outcome:
        inner = replace(self, timeout=math.inf, isolate=False, capture=False, reports=unheard)
        inner = replace(inner, side_by_side=False, root=view.folder if view else self.root)
        attempt = partial(_attempt_here, inner, trial, folder)
        report = partial(self.reports, trial.id)
        return child.call(attempt, report, folder, view, self.timeout, stop, self.held, self.mask)


def _attempt_here(evaluator: Evaluator, trial: Trial, folder: Path, reports: Reports) -> Outcome:
    return replace(evaluator, reports=reports)._attempt(trial, folder, threading.Event())


@cache
def _reused_scratch(root: Path) -> Path:
    """A worker imports the function once, so the paths that it notes must hold for each trial."""
    scratch = new_scratch(root)
    Will(["rm", "-rf", str(scratch)])
    return scratch


def _with_lasting_paths(outcome: Outcome, view: View) -> Outcome:
    attributes = {name: view.lasting(value) for name, value in outcome.attributes.items()}
    error = outcome.error and outcome.error.replace(str(view.folder), str(view.root))
    return replace(outcome, attributes=attributes, error=error)
