"""Keeps trials in flight until the budget is spent."""

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.errors import SpaceExhausted, UserError, printable
from orchestrator.execution import interrupts
from orchestrator.execution.command import TEARDOWN
from orchestrator.execution.settings import Budget
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.space.parameters import Choice
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.metadata import Ending
from orchestrator.storage.store import STOPPED_AT
from orchestrator.trial import Outcome, Trial

Evaluate = Callable[[Trial, threading.Event], Outcome]  # should return soon once the event is set
Callback = Callable[[Ledger, Trial], Any]  # True ends the run
_PATIENCE = 10  # failures, with no success, before giving up
_STREAK = 50  # failures in a row, after a success, before giving up
_BASELINE_TRIES = 3  # of the defaults, where a limit is relative to them
_GRACE = 4  # seconds for stopped trials to end: a little more than the guard gives a command
log = logging.getLogger("addbo")


@dataclass(frozen=True)
class Batches:
    """An evaluator that takes several trials, and returns only with all their outcomes."""

    evaluate: Callable[..., list[Outcome]]  # takes the trials, and a `tracker`


def run(
    ledger: Ledger,
    evaluate: Evaluate,
    budget: Budget,
    parallel: int,
    fan_out: FanOut,
    callbacks: Sequence[Callback] = (),
) -> str | None:
    """Records in the study how the run ended, and returns the reason if trials kept failing."""
    with _Scheduler(ledger, budget, fan_out, callbacks).recorded() as scheduler:
        stop = threading.Event()
        in_flight: dict[int, threading.Thread] = {}
        ended_trials: queue.SimpleQueue[tuple[Trial, BaseException | None]] = queue.SimpleQueue()

        def run_trial(trial: Trial) -> None:
            """Stores the result at once, even while the loop is busy with a suggestion."""
            try:
                with interrupts.insisted():
                    outcome = evaluate(trial.copy(), stop)
                if outcome.status != "failed" or not stop.is_set():  # else it reruns on resume
                    scheduler.record(trial, outcome)
                ended_trials.put((trial, None))
            except BaseException as problem:
                ended_trials.put((trial, problem))

        try:
            while (trial := len(in_flight) < parallel and scheduler.next(in_flight)) or in_flight:
                if trial:
                    in_flight[trial.id] = threading.Thread(
                        target=run_trial, args=[trial], daemon=True
                    )
                    if parallel > 1:
                        in_flight[trial.id].start()
                    else:  # on this thread, where signals reach the objective
                        run_trial(trial)
                else:
                    trial, problem = ended_trials.get()
                    del in_flight[trial.id]
                    if problem:
                        raise problem
        finally:
            stop.set()
            deadline = time.monotonic() + _GRACE
            for thread in filter(threading.Thread.is_alive, in_flight.values()):
                thread.join(max(deadline - time.monotonic(), 0))
    return scheduler.failure


def run_batches(
    ledger: Ledger, evaluate: Callable[[list[Trial]], list[Outcome]], budget: Budget, size: int
) -> str | None:
    """As `run`."""
    with _Scheduler(ledger, budget, in_process, ()).recorded() as scheduler:
        while True:
            batch: dict[int, Trial] = {}
            while len(batch) < size and (trial := scheduler.next(batch)):
                batch[trial.id] = trial
            if not batch:
                break
            trials = list(batch.values())
            for trial, outcome in zip(trials, evaluate(trials), strict=True):
                if (told := ledger.trials()[trial.id]).status == "pending":
                    scheduler.record(trial, outcome)
                else:  # the job has stored its own result
                    scheduler.note(told)
            ledger.store.update(elapsed=time.monotonic() - scheduler.began)
    return scheduler.failure


class _Scheduler:
    """Decides which trial comes next, and when and why a run ends."""

    def __init__(
        self, ledger: Ledger, budget: Budget, fan_out: FanOut, callbacks: Sequence[Callback]
    ) -> None:
        self.callbacks, self.unseen = callbacks, deque[Trial]()
        self.ledger, self.budget, self.fan_out = ledger, budget, fan_out
        self.began = time.monotonic() - ledger.store.metadata.elapsed
        for trial in (trial for trial in self._own("pending") if STOPPED_AT in trial.notes):
            ledger.tell(trial.id, Outcome())
        self.reruns, self.succeeded = self._own("pending"), bool(self._own("done"))
        self.failures: list[int] = []  # of this run
        self.baseline_failures: list[int] = []  # those of them at the defaults
        self.streak = 0  # of failures
        self.diverged = 0
        self.reason, self.over = "", ""
        self.failure: str | None = None

    def _own(self, status: str) -> list[Trial]:
        return [t for t in self.ledger.trials() if t.status == status and t.owner == "runner"]

    @contextmanager
    def recorded(self) -> Iterator["_Scheduler"]:
        store = self.ledger.store
        store.update(ended=None)
        try:
            yield self
        except KeyboardInterrupt:
            store.update(ended=Ending("interrupted", "it was stopped"))
            raise
        except Exception as error:
            with suppress(UserError):  # the error may be that nothing can be written
                store.update(ended=Ending("interrupted", repr(error)))
            raise
        if not self.succeeded and (failed := self._own("failed")):
            first = self.ledger.trials()[min(self.failures, default=failed[0].id)]
            self.failure = f"all {len(failed)} trials failed. Trial {first.id}: {first.error}"
            self.ledger.forgive()
        elif self._lacks_baseline():
            last = self.ledger.trials()[self.baseline_failures[-1]]
            self.failure = f"a limit needs the defaults' result, but they fail: {last.error}"
        elif self.streak >= _STREAK:
            last = self.ledger.trials()[self.failures[-1]]
            self.failure = f"the last {self.streak} trials failed. Trial {last.id}: {last.error}"
        ended = Ending("failed", self.failure) if self.failure else Ending("finished", self.reason)
        store.update(ended=ended)

    def next(self, in_flight: Collection[int]) -> Trial | None:
        while self.unseen:  # on the loop's thread, one at a time
            trial = self.unseen.popleft()
            for callback in self.callbacks:
                if isinstance(said := callback(self.ledger, trial), bool | np.bool_) and said:
                    self.over = "a callback ended it"
        for trial in (trial for trial in self.reruns if trial.check):  # no budget counts these
            self.reruns.remove(trial)
            return trial
        if self.ledger.open_check():
            self.reason = "a check waits for a trial that was handed out by `ask`"
            return self.ledger.ask_for_check("runner")
        if spent := self.budget.spent(self.ledger, time.monotonic() - self.began, in_flight):
            self.reason = spent
        elif self.budget.steps < math.inf and self.succeeded and not self.ledger.steps():
            self.reason = self.failure = "the budget is in steps, but the trials report none"
        elif self.diverged >= 2 * _PATIENCE and not self.succeeded:
            self.reason = self.failure = f"the curves of all {self.diverged} trials turned to NaN"
        elif self.over or self._hopeless() or self._lacks_baseline():
            self.reason = self.over
        else:
            try:
                return (
                    self.reruns.pop(0) if self.reruns else self.ledger.ask("runner", self.fan_out)
                )
            except SpaceExhausted as error:
                self.reason = self.over = f"the space is exhausted: {error}"
        return None

    def record(self, trial: Trial, outcome: Outcome) -> None:
        try:
            with self.ledger.store.transaction():
                self.ledger.store.update(elapsed=time.monotonic() - self.began)
                self.ledger.tell(trial.id, outcome)
        except UserError:
            if self.ledger.trials()[trial.id].status == "pending":
                raise
            log.warning("trial %d was told by hand while it ran; that result stands", trial.id)
        self.note(self.ledger.trials()[trial.id])

    def note(self, trial: Trial) -> None:
        """Of one that has ended."""
        self.unseen.append(trial)
        curve, rule = self.ledger.curves().of(trial.id), self.ledger.stopping
        if (
            trial.status == "done"
            and not self.succeeded
            and rule
            and (odd := rule.mismatch(curve, trial.value or 0))
        ):
            log.warning("early stopping may not work. See trial %d: %s", trial.id, odd)
        if TEARDOWN in trial.attributes:
            log.warning("trial %d: %s", trial.id, printable(trial.attributes[TEARDOWN]))
        self.diverged += trial.status == "stopped" and curve.diverged
        self.streak = self.streak + 1 if trial.status == "failed" else 0
        self.succeeded |= trial.status == "done"
        if trial.status == "failed":
            self.failures.append(trial.id)
            self.baseline_failures += [trial.id] * self.ledger.problem.is_baseline(trial)
            log.warning("trial %d failed: %s", trial.id, (trial.error or "").partition("\n")[0])

    def _lacks_baseline(self) -> bool:
        return len(self.baseline_failures) >= _BASELINE_TRIES and not self.ledger.baseline

    def _hopeless(self) -> bool:
        """Whether it has stopped working, or never has and no untried option could change that."""
        if self.succeeded:
            return self.streak >= _STREAK
        if len(self.failures) < _PATIENCE:
            return False
        space, trials = self.ledger.space, self.ledger.trials()
        tried = [trial.flat for trial in trials if trial.status != "pending"]
        return not any(
            len({repr(flat[axis]) for flat in tried if axis in flat}) < len(parameter.options)
            and len(self.failures) < _PATIENCE * len(parameter.options)  # one may be unreachable
            for axis, parameter in space.axes.items()
            if isinstance(parameter, Choice)
        )
