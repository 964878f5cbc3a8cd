"""Brings a trial's reports to its study: from a command's output, or from another process."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Protocol

from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError, is_finite
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import reported, scalar
from orchestrator.secrecy.mask import Mask
from orchestrator.stopping.curve import Curve
from orchestrator.trial import Report


class Reports(Protocol):
    """`Engine.report`, or a way to it."""

    def __call__(self, trial_id: int, value: Any, step: Any, *, decide: bool = True) -> bool: ...


def unheard(trial_id: int, value: Any, step: Any, *, decide: bool = True) -> bool:
    """Where there is no way to the study."""
    return False


@lru_cache(8)
def _opened(folder: Path, study_id: str) -> Engine:
    return Engine.open(folder)


def _use(folder: Path, study_id: str, method: str, *arguments: Any, **options: Any) -> Any:
    return getattr(_opened(folder, study_id), method)(*arguments, **options)


@dataclass(frozen=True)
class Address:
    """Where a study is, for other processes. `relay` runs a function on the study's machine."""

    folder: Path
    study_id: str  # a reused worker may find another study in the same folder
    relay: Callable[..., Any] | None = None

    @classmethod
    def of(cls, engine: Engine) -> "Address":
        return cls(engine.store.on_disk(), engine.store.metadata.id)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """One of the engine's."""
        given: Any = self.folder, self.study_id, method, *arguments
        return self.relay(_use, *given, **options) if self.relay else _use(*given, **options)

    def report(self, trial_id: int, value: Any, step: Any, *, decide: bool = True) -> bool:
        return self.call("report", trial_id, value, step, decide=decide)


@contextmanager
def served(report: Report) -> Iterator[int]:
    """The descriptor of a pipe, through which a child process can report."""
    ours, theirs = Pipe()

    def serve() -> None:
        with ours, suppress(EOFError, OSError):
            while True:
                asked = ours.recv()
                try:
                    ours.send(report(*asked))
                except Exception as error:
                    ours.send(UserError(str(error)))

    threading.Thread(target=serve, daemon=True).start()
    with theirs:
        yield theirs.fileno()


def through(descriptor: int) -> Reports:
    """The child's end of that pipe."""
    pipe, turn = Connection(descriptor), threading.Lock()

    def report(trial_id: int, value: Any, step: Any, *, decide: bool = True) -> bool:
        with turn:
            pipe.send((value, step))
            if isinstance(answer := pipe.recv(), UserError):
                raise answer
        return answer

    return report


class Recorded:
    """Passes one trial's reports on, and remembers its curve."""

    def __init__(self, reports: Reports, goal: Goal) -> None:
        self.reports, self.goal = reports, goal
        self.curve = Curve()
        self.stopped = False  # whether the study has told it to stop

    def __call__(self, trial_id: int, value: Any, step: Any, *, decide: bool = True) -> bool:
        stop = self.reports(trial_id, value, step, decide=decide)
        step = self.curve.last_step + 1 if step is None else float(scalar(step))
        self.curve.add(step, reported(self.goal, value))
        self.stopped |= stop
        return stop


def json_step(line: str) -> tuple[float, dict[str, Any]] | None:
    """Of a line like `{"step": 3, "loss": 0.4}`."""
    with suppress(ValueError):
        found = json.loads(line) if line.lstrip().startswith("{") else {}
        if is_finite(step := found.pop("step", None)):
            return step, found
    return None


class PrintedSteps:
    """Follows the file that a command prints to, and reports each step in it."""

    def __init__(
        self, file: Path, report: Callable[..., bool], max_step: float, goal: Goal, mask: Mask
    ) -> None:
        self.file, self.report, self.max_step, self.goal = file, report, max_step, goal
        self.mask = mask
        self._read = 0  # bytes
        self.last: dict[str, Any] | None = None  # the results of the latest step

    def _has_objective(self, found: dict[str, Any]) -> bool:
        with suppress(UserError):
            return reported(self.goal, found) is not None
        return False

    def should_stop(self, *, running: bool = True) -> bool:
        with suppress(FileNotFoundError), self.file.open("rb") as stream:
            stream.seek(self._read)
            new = stream.read()
            new = new[: new.rfind(b"\n") + 1] if running else new
            self._read += len(new)
            lines = self.mask.lifted(new.decode(errors="replace")).splitlines()
            steps = list(filter(None, map(json_step, lines)))
            steps = [step for step in steps if self._has_objective(step[1])]
            self.last = steps[-1][1] if steps else self.last
            decide = running and bool(steps) and steps[-1][0] < self.max_step
            return sum(self.report(found, step, decide=decide) for step, found in steps) > 0
        return False
