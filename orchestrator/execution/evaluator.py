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
from contextlib import AbstractContextManager, contextmanager, nullcontext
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
from orchestrator.problem.conventions import has_failed, possible_results
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import averaged, judge
from orchestrator.secrecy import variables
from orchestrator.secrecy.mask import NO_MASK, Mask
from orchestrator.stopping.curve import Track
from orchestrator.stopping.ending import gave_up
from orchestrator.trial import Outcome, Trial, running

_UNFINISHED = "the tear-down had not finished when the run was cut off (see setup.txt)"
_OUR_FRAMES = 3  # of a traceback, before the user's function
_SHOWN_FRAMES = 5
# The user's files that have proved to be an old build, by root and tear-down.
_old_builds: dict[tuple[Path, str], set[str]] = defaultdict(set)


class Tracker(Protocol):
    """Leads what a trial logs for itself to that trial's place."""

    def environment(self, trial: Trial) -> dict[str, str]:
        """The whole environment for the trial's command."""

    def around(self, trial: Trial) -> AbstractContextManager[None]:
        """The block in which the trial's function is called."""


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
    """Is called with a trial. An error in the objective becomes a failed outcome."""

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
        needs_process = self.isolate or self.timeout < math.inf
        return isinstance(self.objective, Function) and not needs_process

    def resolved(self) -> "Evaluator":
        """A copy that takes this process's values of the command's variables wherever it runs."""
        objective = self.objective
        if isinstance(objective, Command):
            objective = objective.resolved()
        return replace(self, objective=objective, mask=variables.mask())

    def folder(self, trial: Trial) -> Path | None:
        return self.study / "trials" / str(trial.id) if self.study else None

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
        places = self._places(folder)
        outcomes = []
        for place in places:
            journal = Journal.of(place)
            if journal.code != 0 or journal.problem or journal.stale:
                return None
            outcome = self._judged(partial(self._printed, self.objective, trial, place))
            if has_failed(outcome):
                return None
            outcomes.append(self._with_trouble(outcome, place))
        finished = (places[-1] / JOURNAL).stat().st_mtime
        return replace(self._averaged(outcomes), finished=finished)

    def _places(self, folder: Path) -> list[Path]:
        """A folder for each repeat."""
        return [folder, *(folder / f"repeat-{count}" for count in range(2, self.repeats + 1))]

    def _evaluate(self, trial: Trial, stop: threading.Event) -> Outcome:
        lock = locked(None if self.stays_in_process else self.folder(trial))
        with lock as held, fresh(self.folder(trial)) as folder:
            started = time.time()
            outcomes = []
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
        """One outcome for all the repeats, with secrets masked and any trouble in a tear-down."""
        outcome = averaged(self.goal, outcomes)
        error, attributes = self.mask.tree([outcome.error, outcome.attributes])
        outcome = replace(outcome, error=error, attributes=attributes)
        for repeat in outcomes:
            if TEARDOWN in repeat.attributes:
                trouble = {TEARDOWN: repeat.attributes[TEARDOWN]}
                return replace(outcome, attributes=outcome.attributes | trouble)
        return outcome

    def _attempt(self, trial: Trial, folder: Path, stop: threading.Event) -> Outcome:
        """Runs one repeat: as a command, as a call in this process, or as one in a child."""
        view = self._view(folder)
        if isinstance(self.objective, Command):
            outcome = self._built_afresh(self.objective, trial, folder, stop, view)
        elif self.stays_in_process and (not view or is_small(view.root)):
            if view:
                view = replace(view, scratch=_reused_scratch(view.root))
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
        if view:
            view = replace(view, without=tuple(old_build))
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
        """The trial's view, if it needs one. A callable has no folder to be given a view of."""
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
            return Outcome(error=self._described(error))
        if self.max_step and not recorded.stopped:
            return _failed_if_given_up(self.goal, outcome, recorded.track, self.max_step)
        return outcome

    def _described(self, error: BaseException) -> str:
        """The error's message, and the last places in the user's code that it came through."""
        message = self.mask.text(f"{type(error).__name__}: {error}")
        frames = traceback.extract_tb(error.__traceback__)[_OUR_FRAMES:]
        lines = [message[:2000]]
        for frame in frames[-_SHOWN_FRAMES:]:
            lines.append(f"  at {frame.filename}:{frame.lineno}, in {frame.name}")
        return "\n".join(lines)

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
        # The guard sees to the time limit, the output and the view, so the child need not.
        inner = replace(
            self,
            timeout=math.inf,
            isolate=False,
            capture=False,
            reports=unheard,
            side_by_side=False,
            root=view.folder if view else self.root,
        )
        attempt = partial(_attempt_here, inner, trial, folder)
        report = partial(self.reports, trial.id)
        return child.call(attempt, report, folder, view, self.timeout, stop, self.held, self.mask)


def _failed_if_given_up(goal: Goal, outcome: Outcome, track: Track, max_step: float) -> Outcome:
    """A trial that ended early by itself must not compete with those that ran to the end."""
    for results in possible_results(goal, outcome):
        if reason := gave_up(track, results, max_step):
            return replace(outcome, value=None, error=reason, metric=None)
    return outcome


def _attempt_here(evaluator: Evaluator, trial: Trial, folder: Path, reports: Reports) -> Outcome:
    return replace(evaluator, reports=reports)._attempt(trial, folder, threading.Event())


@cache
def _reused_scratch(root: Path) -> Path:
    """A worker imports the function once, so the paths that it notes must hold for each trial."""
    scratch = new_scratch(root)
    Will(["rm", "-rf", str(scratch)])
    return scratch


def _with_lasting_paths(outcome: Outcome, view: View) -> Outcome:
    """The view is about to go, so paths in it are replaced by ones that the user can follow."""
    attributes = {name: view.lasting(value) for name, value in outcome.attributes.items()}
    error = outcome.error
    if error:
        error = error.replace(str(view.folder), str(view.root))
    return replace(outcome, attributes=attributes, error=error)
