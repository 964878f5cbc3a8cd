"""What a study with many workloads costs in time and memory, beside its suggestions."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.timing import Figures, timed
from orchestrator import Float, Study, Trial

_PARAMETERS = 20


class _Suite:
    """A study on disk. Each workload is a bowl, and their lowest points lie near each other."""

    def __init__(self, count: int, folder: Path) -> None:
        self.rng = np.random.default_rng(0)
        optima = 0.3 + 0.1 * self.rng.normal(size=(count, _PARAMETERS))
        self.optima = {f"w{place}": optimum for place, optimum in enumerate(optima)}
        space = {"x": Float(0, 1, size=_PARAMETERS)}
        self.study = Study(space, workloads=self.optima, optimizer="random", path=folder)

    def value(self, x: np.ndarray, workload: str) -> float:
        return 1 + float(np.square(x - self.optima[workload]).sum())

    def add_whole(self, trials: int) -> None:
        for x in self.rng.random((trials, _PARAMETERS)):
            self.study.add({"x": x}, {name: self.value(x, name) for name in self.optima})

    def _race(self, trial: Trial) -> int:
        parts = 0
        while (workload := self.study.next_workload(trial.id)) is not None:
            self.study.tell(trial.id, self.value(trial.params["x"], workload), workload=workload)
            parts += 1
        return parts

    def milliseconds(self, trials: int) -> tuple[float, float]:
        """The CPU time of an `ask`, and of handing out and storing a part."""
        asking = racing = parts = 0.0
        for _ in range(trials):
            trial, seconds = _with_seconds(self.study.ask)
            asking += seconds
            count, seconds = _with_seconds(partial(self._race, trial))
            racing += seconds
            parts += count
        return 1000 * asking / trials, 1000 * racing / parts


def _with_seconds(action: Callable[[], Any]) -> tuple[Any, float]:
    results = []
    seconds = timed(lambda: results.append(action()))
    return results[0], seconds


def _mebibytes_to_hold(folder: Path) -> float:
    tracemalloc.start()
    study = Study.open(folder)
    study.next_workload(0)  # which reads every trial
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / 2**20


def workloads() -> Figures:
    with TemporaryDirectory() as scratch:
        suite = _Suite(100, Path(scratch, "hundred"))
        for added, total in [(30, 30), (470, 500)]:
            suite.add_whole(added)
            ask, part = suite.milliseconds(30)
            yield f"CPU ms of an ask, with 100 workloads and {total} whole trials", ask
            yield "  of a part", part
        yield "  MiB in memory", _mebibytes_to_hold(Path(scratch, "hundred"))
        yield "  MiB on disk", Path(scratch, "hundred", "study.db").stat().st_size / 2**20

        suite = _Suite(2000, Path(scratch, "most"))
        suite.add_whole(3)
        suite.study.enqueue({"x": np.full(_PARAMETERS, 0.3)})
        yield "CPU ms of a part, in a whole trial of 2,000 workloads", suite.milliseconds(1)[1]


MEASUREMENTS = (workloads,)
