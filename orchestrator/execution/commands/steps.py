"""Reports the steps that a command prints, as lines like `{"step": 3, "loss": 0.4}`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.values import is_finite
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import reported
from orchestrator.secrecy.mask import Mask


@dataclass(frozen=True)
class _Step:
    number: float
    results: dict[str, Any]


def _step_in(line: str) -> _Step | None:
    if not line.lstrip().startswith("{"):
        return None
    try:
        results = json.loads(line)
    except ValueError:
        return None
    number = results.pop("step", None)
    return _Step(number, results) if is_finite(number) else None


class PrintedSteps:
    """Follows the file that a command prints to, and reports each step in it."""

    def __init__(
        self, file: Path, report: Callable[..., bool], max_step: float, goal: Goal, mask: Mask
    ) -> None:
        self._file = file
        self._report = report
        self._max_step = max_step
        self._goal = goal
        self._mask = mask
        self._bytes_read = 0
        self.last: dict[str, Any] | None = None  # the results of the latest step

    def should_stop(self, *, running: bool = True) -> bool:
        """Reports the steps that are new, and says whether the study wants the trial stopped."""
        found = map(_step_in, self._new_lines(running=running))
        steps = [step for step in found if step and self._has_objective(step)]
        if not steps:
            return False
        self.last = steps[-1].results
        decide = running and steps[-1].number < self._max_step
        answers = [self._report(step.results, step.number, decide=decide) for step in steps]
        return any(answers)

    def _new_lines(self, *, running: bool) -> list[str]:
        try:
            with self._file.open("rb") as stream:
                stream.seek(self._bytes_read)
                new = stream.read()
        except FileNotFoundError:
            return []
        if running:  # the last line may be unfinished
            new = new[: new.rfind(b"\n") + 1]
        self._bytes_read += len(new)
        return self._mask.lifted(new.decode(errors="replace")).splitlines()

    def _has_objective(self, step: _Step) -> bool:
        try:
            return bool(reported(self._goal, step.results))
        except UserError:
            return False
