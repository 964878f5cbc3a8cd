"""The stage on which a command's parts run: a host process, after the trial's set-up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.execution.commands.command import Command
from orchestrator.execution.commands.division import Division
from orchestrator.execution.evaluator import Evaluator, teardown_trouble, with_lasting_paths
from orchestrator.execution.folders import empty
from orchestrator.execution.processes.hosted import Host, hosting
from orchestrator.execution.processes.process import Journal, TrialFailure
from orchestrator.execution.reports import Reports, unheard
from orchestrator.execution.view.old_builds import without_old_build
from orchestrator.trial import Outcome, Trial


class ProgramStage:
    def __init__(
        self, evaluator: Evaluator, command: Command, trial: Trial, folder: Path, *, is_alone: bool
    ) -> None:
        """`is_alone` says that the parts run one at a time."""
        self._evaluator = evaluator
        self._division = Division(command)
        self._trial = trial
        self._folder = folder
        self._is_alone = is_alone
        view = evaluator.view(folder)
        self._view = view and without_old_build(view, command.teardown)

    @contextmanager
    def standing(
        self, stop: threading.Event
    ) -> Iterator[Callable[[Trial, Path, threading.Event], Outcome]]:
        evaluator, division = self._evaluator, self._division
        run = evaluator.command_run(division.shared, self._trial, self._folder, unheard)
        call = run.prepared(evaluator.root)
        plan = run.plan(call, self._view) | {"may_build": bool(division.whole.setup)}
        with hosting(
            self._folder,
            evaluator.timeout,
            stop.is_set,
            plan=plan,
            pass_fds=evaluator.held,
            mask=evaluator.mask,
            cwd=evaluator.root,
            env=evaluator.environment(self._trial) | call.environment,
        ) as host:
            yield partial(self._attempt, host)
        if problem := Journal.of(self._folder).problem:
            raise TrialFailure(problem)

    def _attempt(self, host: Host, part: Trial, folder: Path, stop: threading.Event) -> Outcome:
        evaluator, own = self._evaluator, self._division.own

        def run(reports: Reports) -> Any:
            run = evaluator.command_run(own, part, folder, reports)
            call = run.prepared(evaluator.root, copied_up=self._is_alone)
            return run.execute_hosted(call, host, evaluator.timeout, stop)

        outcome = evaluator.judged(run)
        if self._shows_old_build(folder):  # which its own tear-down has now removed
            empty(folder)
            outcome = evaluator.judged(run)
        outcome = evaluator.with_trouble(outcome, own, folder)
        return with_lasting_paths(outcome, self._view) if self._view else outcome

    def _shows_old_build(self, folder: Path) -> bool:
        stale = Journal.of(folder).stale
        if self._view and stale:
            without_old_build(self._view, self._division.whole.teardown, stale)
        return bool(stale)

    def trouble(self) -> str | None:
        return teardown_trouble(self._division.shared, self._folder)

    def used_old_build(self) -> bool:
        return self._shows_old_build(self._folder)
