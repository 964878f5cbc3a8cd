"""What the measurements of speed share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from typing import Any

Figures = Iterator[tuple[str, float]]
ADDBO = [sys.executable, "-Pm", "orchestrator"]


def timed(action: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    began = clock()
    action()
    return clock() - began


def wall(command: Sequence[str], **options: Any) -> float:
    quietly = {"check": True, "capture_output": True, **options}
    return timed(lambda: subprocess.run(command, **quietly), time.perf_counter)


def in_turn_and_at_once(
    command: Sequence[str], count: int, clock: Callable[[], float], **options: Any
) -> float:
    """What that many runs of the command take one by one, over what they take together."""

    def run(at_once: int) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda _: wall(command, **options), range(count)))

    return timed(lambda: run(1), clock) / timed(lambda: run(count), clock)


def ceiling(work: str) -> tuple[str, float]:
    """Two cores that share their circuits are far from twice as fast, whatever runs on them."""
    command = [sys.executable, "-c", work]
    ratios = [in_turn_and_at_once(command, 2, time.perf_counter) for _ in range(3)]
    return "  the same for two plain processes", median(ratios)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """For the processes that start inside."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
