"""Decides which trial comes next, and when and why a run ends."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from orchestrator.engine.engine import Engine
from orchestrator.engine.results import blame
from orchestrator.errors import SpaceExhausted, UserError, printable
from orchestrator.execution.commands.command import TEARDOWN
from orchestrator.execution.loop.edits import EditWatch
from orchestrator.execution.loop.outages import Outages, Probe, StillDown
from orchestrator.execution.loop.suspicion import try_out
from orchestrator.execution.settings import Budget
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.space.parameters import Choice
from orchestrator.storage.metadata import End, Ending
from orchestrator.trial import Chooser, Outcome, Owner, Status, Trial

Callback = Callable[[Engine, Trial], Any]  # True ends the run
_PATIENCE = 10  # failures, with no success, before giving up
_STREAK = 50  # failures in a row, after a success, before giving up
_BASELINE_TRIES = 3  # of the defaults, where a limit is relative to them
log = logging.getLogger("addbo")


class Scheduler:
    def __init__(
        self,
        engine: Engine,
        budget: Budget,
        probe: Probe,
        *,
        fan_out: FanOut = in_process,
        callbacks: Sequence[Callback] = (),
        watch: EditWatch | None = None,
    ) -> None:
        self.engine, self.budget, self.fan_out, self.watch = engine, budget, fan_out, watch
        self.callbacks, self.unseen = callbacks, deque[Trial]()
        self.outages = Outages(engine, probe)
        self._began = time.monotonic() - engine.store.metadata.elapsed
        if budget.trials:
            try_out(engine, probe)
        for trial in self._ours(Status.PENDING):
            if trial.stopped_at is not None:
                engine.tell(trial.id, Outcome())
            elif trial.objective_version != engine.snapshot().versions.current.number:
                engine.store.trials.renew(trial.id)
        self.reruns, self.succeeded = self._ours(Status.PENDING), bool(self._ours(Status.DONE))
        self.failures: list[Trial] = []  # of this run
        self.streak = 0  # of failures
        self.diverged = 0
        self.reason, self.exhausted = "", ""
        self.called_off = False  # by a callback
        self.failure: str | None = None  # why the run could not go on

    def _ours(self, status: Status) -> list[Trial]:
        trials = (trial for trial in self.engine.snapshot().trials if trial.owner == Owner.RUNNER)
        return [
            t for t in trials if t.status == status and (status == Status.PENDING or not t.outdated)
        ]

    @property
    def elapsed(self) -> float:
        """The study's seconds of running, over all its runs."""
        return time.monotonic() - self._began - self.outages.waited

    @property
    def has_time_left(self) -> bool:
        return not (self.failure or self.called_off or self.elapsed >= self.budget.seconds)

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Stores in the study how the run inside this block ended."""
        store = self.engine.store
        store.update(ended=None)
        try:
            yield
        except StillDown as outage:
            self.failure = str(outage)
        except KeyboardInterrupt:
            store.update(ended=Ending(End.INTERRUPTED, "it was stopped"))
            raise
        except Exception as error:
            with suppress(UserError):  # the error may be that nothing can be written
                store.update(ended=Ending(End.INTERRUPTED, repr(error)))
            raise
        else:
            self.failure = self._why_it_failed() or self.failure
        ended = (
            Ending(End.FAILED, self.failure) if self.failure else Ending(End.FINISHED, self.reason)
        )
        store.update(ended=ended)

    def _why_it_failed(self) -> str | None:
        if not self.succeeded and (failed := self._ours(Status.FAILED)):
            first = min(self.failures or failed, key=lambda trial: trial.id)
            self.engine.store.update(forgiven=len(self.engine.snapshot().trials))
            return f"all {len(failed)} trials failed. Trial {first.id}: {first.error}"
        if self._lacks_baseline():
            error = self._baseline_failures()[-1].error
            return f"a limit needs the defaults' result, but they fail: {error}"
        if self.streak >= _STREAK:
            last = self.failures[-1]
            return f"the last {self.streak} trials failed. Trial {last.id}: {last.error}"
        return None

    def next(self, in_flight: Collection[int]) -> Trial | None:
        """None if no trial can start now. With none in flight, the run is then over."""
        if self.unseen and self.watch:
            self.watch.look(self.engine)
        self._call_back()
        if self.called_off:
            self.reason = "a callback ended it"
            blame(self.engine.store)
            return None
        self._take_back(self.outages.settle())
        trial = self._choose(in_flight)
        if not trial and not in_flight and self._take_back(self.outages.settle(ending=True)):
            return self._choose(in_flight)
        return trial

    def _call_back(self) -> None:
        """On the loop's thread, one at a time."""
        while self.unseen:
            trial = self.unseen.popleft()
            for callback in self.callbacks:
                said = callback(self.engine, trial)
                self.called_off |= isinstance(said, bool | np.bool_) and bool(said)

    def _take_back(self, reopened: list[Trial]) -> bool:
        """Forgets the failures that were an outage's, and says whether there were any."""
        if reopened:
            ids = {trial.id for trial in reopened}
            self.failures = [trial for trial in self.failures if trial.id not in ids]
            self.reruns, self.streak = self.reruns + reopened, 0
        return bool(reopened)

    def _rerun(self, in_flight: Collection[int], *chosen_by: Chooser) -> Trial | None:
        """A trial that was begun before, and has no result."""
        for trial in self.reruns:
            if trial.chosen_by in chosen_by and trial.id not in in_flight:
                self.reruns.remove(trial)
                return trial
        return None

    def _choose(self, in_flight: Collection[int]) -> Trial | None:
        """Checks and rechecks come first, and run even if the budget is spent."""
        engine = self.engine
        if trial := self._rerun(in_flight, Chooser.CHECK):
            return trial
        if self.budget.trials and not self._is_hopeless():
            trial = self._rerun(in_flight, Chooser.RECHECK) or engine.reruns.for_recheck(
                Owner.RUNNER
            )
            if trial or (engine.snapshot().wants_recheck and self._has_recheck(in_flight)):
                return trial
        if engine.snapshot().checks.open():
            self.reason = "a check waits for a trial that was handed out by `ask`"
            return engine.reruns.for_check(Owner.RUNNER)
        return self._search(in_flight)

    def _has_recheck(self, in_flight: Collection[int]) -> bool:
        trials = self.engine.snapshot().trials
        return any(trials[trial_id].chosen_by == Chooser.RECHECK for trial_id in in_flight)

    def _search(self, in_flight: Collection[int]) -> Trial | None:
        if spent := self.budget.spent(self.engine.snapshot(), self.elapsed, in_flight):
            self.reason = spent
        elif self.budget.steps < math.inf and self.succeeded and not self.engine.snapshot().steps():
            self.reason = self.failure = "the budget is in steps, but the trials report none"
        elif self.diverged >= 2 * _PATIENCE and not self.succeeded:
            self.reason = self.failure = f"the curves of all {self.diverged} trials turned to NaN"
        elif not (self._is_hopeless() or self._lacks_baseline()):
            return self._rerun(in_flight, Chooser.OPTIMIZER, Chooser.USER) or self._ask()
        return None

    def _ask(self) -> Trial | None:
        if not self.exhausted:
            try:
                return self.engine.ask(Owner.RUNNER, self.fan_out)
            except SpaceExhausted as error:
                self.exhausted = f"the space is exhausted: {error}"
        self.reason = self.exhausted
        return None

    def record(self, trial: Trial, outcome: Outcome) -> None:
        try:
            self.engine.tell(trial.id, outcome, elapsed=self.elapsed)
        except UserError:
            if self.engine.trial(trial.id).status == Status.PENDING:
                raise
            log.warning("trial %d was told by hand while it ran; that result stands", trial.id)
        self.note(self.engine.trial(trial.id))

    def note(self, trial: Trial) -> None:
        """Of one that has ended."""
        if trial.status == Status.PENDING:  # an outage has taken its failure back already
            return
        self.unseen.append(trial)
        self.outages.note(trial)
        snapshot = self.engine.snapshot()
        curve, rule = snapshot.curves.of(trial.id), snapshot.stopping
        is_first_success = trial.status == Status.DONE and not self.succeeded
        if is_first_success and rule and (odd := rule.mismatch(curve, trial.value or 0)):
            log.warning("early stopping may not work. See trial %d: %s", trial.id, odd)
        if TEARDOWN in trial.attributes:
            log.warning("trial %d: %s", trial.id, printable(trial.attributes[TEARDOWN]))
        self.diverged += trial.status == Status.STOPPED and curve.diverged
        self.streak = self.streak + 1 if trial.status == Status.FAILED else 0
        self.succeeded |= trial.status == Status.DONE
        if trial.status == Status.FAILED:
            self.failures.append(trial)
            log.warning("trial %d failed: %s", trial.id, (trial.error or "").partition("\n")[0])

    def _baseline_failures(self) -> list[Trial]:
        return list(filter(self.engine.problem.is_baseline, self.failures))

    def _lacks_baseline(self) -> bool:
        is_needed = self.engine.problem.goal.relative and not self.engine.snapshot().baseline
        return is_needed and len(self._baseline_failures()) >= _BASELINE_TRIES

    def _is_hopeless(self) -> bool:
        """Whether it has stopped working, or never has and no untried option could change that."""
        if self.succeeded:
            return self.streak >= _STREAK
        if len(self.failures) < _PATIENCE:
            return False
        ended = (
            t
            for t in self.engine.snapshot().trials
            if t.status != Status.PENDING and not t.outdated
        )
        tried = [trial.flat for trial in ended]
        for axis, parameter in self.engine.problem.space.axes.items():
            if isinstance(parameter, Choice):
                seen = {repr(flat[axis]) for flat in tried if axis in flat}
                may_be_unreachable = len(self.failures) >= _PATIENCE * len(parameter.options)
                if len(seen) < len(parameter.options) and not may_be_unreachable:
                    return False
        return True
