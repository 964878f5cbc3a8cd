"""Keeps trials in flight until the budget is spent."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator import interrupts
from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.ledger import Ledger
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.space.parameters import Choice
from orchestrator.trial import Outcome, Trial

Evaluate = Callable[[Trial, threading.Event], Outcome]  # should return soon once the event is set
PATIENCE = 10  # failures, with no success, before giving up
MAX_PARALLEL = 1_000
log = logging.getLogger("addbo")


@dataclass(frozen=True)
class Budget:
    """Totals for the study, over all its runs."""

    trials: float = math.inf
    seconds: float = math.inf


def run(
    ledger: Ledger, evaluate: Evaluate, budget: Budget, parallel: int, fan_out: FanOut = in_process
) -> None:
    """Runs the study, and records in it how the run ended. The caller has claimed its folder."""
    ledger.store.put("ended", None)
    stop = threading.Event()
    loop = _Loop(ledger, evaluate, stop)
    try:
        ending = loop.run(budget, parallel, fan_out)
    except KeyboardInterrupt:
        ledger.store.put("ended", {"status": "interrupted", "reason": "it was stopped"})
        raise
    finally:
        stop.set()
        deadline = time.monotonic() + 2
        for thread in loop.flying.values():
            thread.join(max(deadline - time.monotonic(), 0))
    ledger.store.put("ended", ending)


def _own(trials: list[Trial], status: str) -> list[Trial]:
    return [trial for trial in trials if trial.status == status and trial.owner == "runner"]


class _Loop:
    def __init__(self, ledger: Ledger, evaluate: Evaluate, stop: threading.Event) -> None:
        self.ledger, self.evaluate, self.stop = ledger, evaluate, stop
        self.flying: dict[int, threading.Thread] = {}
        self.landed: queue.SimpleQueue[tuple[int, BaseException | None]] = queue.SimpleQueue()
        self.began = time.monotonic() - (ledger.store.get("elapsed") or 0)
        self.failures: list[Trial] = []  # of this run
        self.succeeded = bool(_own(ledger.trials(), "done"))

    def run(self, budget: Budget, parallel: int, fan_out: FanOut) -> dict[str, str]:
        reruns = _own(self.ledger.trials(), "pending")
        exhausted = None
        while True:
            trials = self.ledger.trials()
            counted = sum(t.status != "pending" or t.id in self.flying for t in trials)
            if counted >= budget.trials:
                reason = "the budget of trials is spent"
            elif time.monotonic() - self.began >= budget.seconds:
                reason = "the budget of time is spent"
            else:
                reason = exhausted or ("every trial failed" if self._hopeless(trials) else "")
            if not reason and len(self.flying) < parallel:
                try:
                    trial = reruns.pop(0) if reruns else self.ledger.ask("runner", fan_out)
                except SpaceExhausted as error:
                    exhausted = f"the space is exhausted: {error}"
                else:
                    self._start(trial, threaded=parallel > 1)
            elif self.flying:
                trial_id, problem = self.landed.get()
                del self.flying[trial_id]
                if problem:
                    raise problem
                self._note(trial_id)
            elif not self.succeeded and (failed := _own(trials, "failed")):
                first = min(self.failures or failed, key=lambda trial: trial.id)
                reason = f"all {len(failed)} trials failed. Trial {first.id}: {first.error}"
                return {"status": "failed", "reason": reason}
            else:
                return {"status": "finished", "reason": reason}

    def _start(self, trial: Trial, *, threaded: bool) -> None:
        if threaded:
            self.flying[trial.id] = threading.Thread(target=self._fly, args=[trial], daemon=True)
            self.flying[trial.id].start()
        else:
            self._evaluate(trial)
            self._note(trial.id)

    def _fly(self, trial: Trial) -> None:
        try:
            self._evaluate(trial)
            self.landed.put((trial.id, None))
        except BaseException as problem:
            self.landed.put((trial.id, problem))

    def _evaluate(self, trial: Trial) -> None:
        """Stores the result at once, even while the loop is busy with a suggestion."""
        with interrupts.insisted():
            outcome = self.evaluate(replace(trial), self.stop)
        if outcome.value is None and self.stop.is_set():
            return  # it stays pending, and runs again on resume
        try:
            self.ledger.tell(trial.id, outcome)
        except UserError:
            if self.ledger.trials()[trial.id].status == "pending":
                raise
            log.warning("trial %d was told by hand while it ran; that result stands", trial.id)

    def _note(self, trial_id: int) -> None:
        self.ledger.store.put("elapsed", time.monotonic() - self.began)
        trial = self.ledger.trials()[trial_id]
        if trial.status == "done":
            self.succeeded = True
        else:
            self.failures.append(trial)
            log.warning("trial %d failed: %s", trial.id, (trial.error or "").partition("\n")[0])

    def _hopeless(self, trials: list[Trial]) -> bool:
        """Whether nothing works, and no untried option of a choice could change that."""
        if self.succeeded or len(self.failures) < PATIENCE:
            return False
        space = self.ledger.space
        tried = [space.flatten(trial.params) for trial in trials if trial.status != "pending"]
        return not any(
            len({repr(flat[axis]) for flat in tried if axis in flat}) < len(parameter.options)
            and len(self.failures) < PATIENCE * len(parameter.options)  # one may be unreachable
            for axis, parameter in space.axes.items()
            if isinstance(parameter, Choice)
        )
