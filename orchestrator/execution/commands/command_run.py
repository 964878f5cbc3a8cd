"""Runs a command once, in a trial's folder, and reads what it printed there."""

import shlex
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from orchestrator.execution.commands.command import Call, Command
from orchestrator.execution.commands.steps import PrintedSteps
from orchestrator.execution.commands.timing import Stopwatch
from orchestrator.execution.processes.process import STDOUT, Journal, TrialFailure, supervise
from orchestrator.execution.reports import Reports
from orchestrator.execution.view import View
from orchestrator.problem.goal import Goal
from orchestrator.secrecy.mask import Mask
from orchestrator.space.options import strict_json
from orchestrator.trial import Trial


@dataclass(frozen=True)
class CommandRun:
    command: Command
    trial: Trial
    folder: Path
    goal: Goal
    max_step: float | None  # None if its steps are not followed
    reports: Reports
    mask: Mask

    @cached_property
    def _steps(self) -> PrintedSteps | None:
        if not self.max_step:
            return None
        report = partial(self.reports, self.trial.id)
        return PrintedSteps(self.folder / STDOUT, report, self.max_step, self.goal, self.mask)

    def execute(
        self,
        root: Path,
        view: View | None,
        environment: dict[str, str],
        timeout: float,
        stop: threading.Event,
        held: Sequence[int],
    ) -> Any:
        """Runs the set-up, the command and the tear-down, and returns the command's result."""
        call = self.command.call(self.trial, self.folder)
        self._write_files(call, root)
        plan = {"setup": call.setup, "teardown": call.teardown, "log": f"{self.folder}/setup.txt"}
        if view:
            plan |= view.plan
        environment = environment | call.environment
        if self._steps:
            environment["PYTHONUNBUFFERED"] = "1"

        stopwatch = Stopwatch(self.folder, self.trial.cutoff)

        def should_stop() -> bool:
            if stop.is_set() or stopwatch.should_stop():
                return True
            return bool(self._steps and self._steps.should_stop())

        try:
            supervise(
                call.arguments,
                self.folder,
                timeout,
                should_stop,
                plan=plan,
                pass_fds=held,
                mask=self.mask,
                cwd=root,
                env=environment,
            )
        except BaseException as error:
            self._report_last_steps()
            if isinstance(error, TrialFailure) and (outcome := stopwatch.bounded(error)):
                return outcome
            raise
        return self.result()

    def _write_files(self, call: Call, root: Path) -> None:
        """Writes the filled templates, and two files by which the user can repeat the trial."""
        shown = self.command.shown().call(self.trial, self.folder)
        records = {
            "params.json": strict_json(self.trial.plain),
            "command.sh": f"cd {shlex.quote(str(root))}\n{shown}\n",
        }
        replace(call, files=records | call.files).write_files(self.folder)

    def result(self) -> Any:
        """Reads the result of a command that has ended well, now or in an earlier run."""
        self._report_last_steps()
        if not self.command.timed:
            return self._printed()
        others = [name for name in self.goal.outcomes if name != self.command.clock]
        printed = self._printed() if others or self.command.read else {}
        if not isinstance(printed, dict):
            printed = {others[0]: printed}
        return printed | {self.command.clock: Journal.of(self.folder).seconds}

    def _printed(self) -> Any:
        steps = self._steps
        try:
            result = self.command.result(self.folder, list(self.goal.measured.outcomes), self.mask)
        except TrialFailure:
            if not steps or steps.last is None:
                raise
            result = steps.last
        if steps and isinstance(result, dict):
            result.pop("step", None)
        return result

    def _report_last_steps(self) -> None:
        if self._steps:
            self._steps.should_stop(running=False)
