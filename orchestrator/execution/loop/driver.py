"""Keeps trials in flight until the budget is spent."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.execution.loop.scheduler import Scheduler
from orchestrator.execution.processes import interrupts
from orchestrator.trial import Outcome, Status, Trial

Evaluate = Callable[[Trial, threading.Event], Outcome]  # should return soon once the event is set
_GRACE = 4  # seconds for stopped trials to end: a little more than the guard gives a command


@dataclass(frozen=True)
class Batches:
    """An evaluator that takes several trials, and returns only with all their outcomes."""

    evaluate: Callable[..., list[Outcome]]  # takes the trials, and a `tracker`


def run(scheduler: Scheduler, evaluate: Evaluate, parallel: int) -> None:
    with scheduler.recorded():
        stop = threading.Event()
        in_flight: dict[int, threading.Thread] = {}
        ended_trials: queue.SimpleQueue[tuple[Trial, BaseException | None]] = queue.SimpleQueue()

        def run_trial(trial: Trial) -> None:
            """Stores the result at once, even while the loop is busy with a suggestion."""
            try:
                with interrupts.insisted():
                    outcome = evaluate(trial.copy(), stop)
                if outcome.status != Status.FAILED or not stop.is_set():  # else it reruns on resume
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


def run_batches(
    scheduler: Scheduler, evaluate: Callable[[list[Trial]], list[Outcome]], size: int
) -> None:
    engine = scheduler.engine
    with scheduler.recorded():
        while True:
            batch: dict[int, Trial] = {}
            while len(batch) < size and (trial := scheduler.next(batch)):
                batch[trial.id] = trial
            if not batch:
                break
            trials = list(batch.values())
            for trial, outcome in zip(trials, evaluate(trials), strict=True):
                if (told := engine.trial(trial.id)).status == Status.PENDING:
                    scheduler.record(trial, outcome)
                else:  # the job has stored its own result
                    scheduler.note(told)
            engine.store.update(elapsed=scheduler.elapsed)
