"""Decides how a run's places are shared between trials and their workloads."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from orchestrator.execution.commands.command import Command
from orchestrator.execution.commands.division import Division
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.settings import Needs
from orchestrator.execution.workloads.course import EngineCall
from orchestrator.execution.workloads.sitting import Sitting
from orchestrator.execution.workloads.spread import Spread
from orchestrator.trial import Outcome, Trial

Work = Callable[[Evaluator, Trial, Event], Outcome]  # what a task does
Evaluate = Callable[[Trial, Event], Outcome]
log = logging.getLogger("addbo")


@dataclass(frozen=True)
class Layout:
    """A task runs a whole trial, unless its parts run at once and need not share a machine."""

    evaluator: Evaluator
    trials: int  # in flight
    at_once: int  # parts of one trial

    @classmethod
    def of(cls, evaluator: Evaluator, parallel: int, at_once: int) -> "Layout":
        if at_once > parallel:
            log.warning("workloads_at_once is %d, but parallel allows only %d", at_once, parallel)
        at_once = min(at_once, parallel, len(evaluator.workloads) or 1)
        return cls(evaluator, parallel // at_once, at_once)

    @property
    def _is_spread(self) -> bool:
        objective = self.evaluator.objective
        is_tied = isinstance(objective, Command) and Division(objective).shares_a_set_up
        return self.at_once > 1 and not is_tied

    @property
    def tasks(self) -> int:
        """The most that run at once."""
        return self.trials * self.at_once if self._is_spread else self.trials

    @property
    def longest_trial(self) -> float:
        """The seconds that the timeout allows a trial, with all its repeats and workloads."""
        turns = math.ceil(len(self.evaluator.workloads) / self.at_once) or 1
        return self.evaluator.timeout * self.evaluator.repeats * turns

    def needs(self, of_one_run: Needs) -> Needs:
        """What a task books."""
        return of_one_run if self._is_spread else of_one_run.times(self.at_once)

    def work(self, engine: EngineCall) -> Work:
        if self._is_spread or not self.evaluator.workloads:
            return Evaluator.__call__
        return Sitting(engine, self.at_once)

    def whole_trials(self, task: Evaluate, engine: EngineCall) -> Evaluate:
        """From the way to run a task, the way to run a trial."""
        if not self._is_spread:
            return task
        return Spread(task, engine, self.evaluator.study, self.evaluator.workloads, self.at_once)
