"""Follows a trial's course, with one part at a time or several at once."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from orchestrator.execution.processes import interrupts
from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.workloads.course import Course, ProbeCourse
from orchestrator.problem.conventions import has_failed
from orchestrator.trial import Outcome

RunPart = Callable[[str, threading.Event], Outcome]  # should return soon once the event is set
_GRACE = 4  # seconds for stopped parts to end, when the whole run is ending


def follow(course: Course | ProbeCourse, run: RunPart, at_once: int, stop: threading.Event) -> None:
    """Returns once the trial is decided. Raises `TrialFailure` if it is stopped before that."""
    if at_once == 1:
        _one_by_one(course, run, stop)
        return
    parts = _RunningParts(run)
    try:
        _side_by_side(course, parts, at_once, stop)
    finally:
        parts.abandon()


def _one_by_one(course: Course | ProbeCourse, run: RunPart, stop: threading.Event) -> None:
    """On this thread, where signals reach the objective."""
    while (workload := course.next(())) is not None:
        if stop.is_set():
            raise TrialFailure("stopped")
        outcome = run(workload, stop)
        interrupts.insist()
        if not course.keep(workload, outcome):
            return


class _RunningParts:
    def __init__(self, run: RunPart) -> None:
        self._run = run
        self._ended: queue.SimpleQueue[tuple[str, Outcome | BaseException]] = queue.SimpleQueue()
        self.halt = threading.Event()
        self.threads: dict[str, threading.Thread] = {}  # by workload

    def start(self, workload: str) -> None:
        self.threads[workload] = threading.Thread(target=self._part, args=[workload], daemon=True)
        self.threads[workload].start()

    def _part(self, workload: str) -> None:
        try:
            self._ended.put((workload, self._run(workload, self.halt)))
        except BaseException as problem:
            self._ended.put((workload, problem))

    def await_one(self, stop: threading.Event) -> tuple[str, Outcome]:
        while True:
            if stop.is_set():
                self.halt.set()
            with suppress(queue.Empty):
                workload, ending = self._ended.get(timeout=0.05)
                break
        del self.threads[workload]
        if isinstance(ending, BaseException):
            raise ending
        return workload, ending

    def abandon(self) -> None:
        self.halt.set()
        deadline = time.monotonic() + _GRACE
        for thread in self.threads.values():
            thread.join(max(deadline - time.monotonic(), 0))


def _side_by_side(
    course: Course | ProbeCourse, parts: _RunningParts, at_once: int, stop: threading.Event
) -> None:
    """The parts that are running when the trial is decided are stopped."""
    goes_on = True
    while goes_on and not stop.is_set():
        has_room = len(parts.threads) < at_once
        workload = course.next(parts.threads) if has_room else None
        if workload is not None:
            parts.start(workload)
        else:
            goes_on = bool(parts.threads) and course.keep(*parts.await_one(stop))

    parts.halt.set()
    while parts.threads:
        workload, outcome = parts.await_one(stop)
        if not has_failed(outcome):  # it ended before it could be stopped
            course.keep(workload, outcome)
    if goes_on:
        raise TrialFailure("stopped")
