"""The progress bar."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TextIO

from orchestrator.analysis.progress import Progress
from orchestrator.engine.engine import Engine
from orchestrator.inputs.text import printable
from orchestrator.launch.plan import Plan
from orchestrator.storage.trial_rows import MAX_TRIALS

if TYPE_CHECKING:
    from tqdm import tqdm

_SECONDS_ON_TERMINAL = 0.25  # between redraws
_SECONDS_IN_LOG = 5
_AMOUNTS = "{l_bar}{bar}| {n:.6g}/{total:.6g} {unit} [{elapsed}<{remaining}{postfix}]"


@contextmanager
def progress_bar(plans: Sequence[Plan]) -> Iterator[None]:
    """Reads the studies' files, so it works wherever their loops run."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    if not any(plan.run.budget.trials for plan in plans if plan.run.evaluator):
        yield
        return
    studies = _Studies(plans)
    is_live = sys.stderr.isatty()
    with (
        os.fdopen(os.dup(2), "w") as stderr,  # descriptor 2 goes to a file during a trial
        tqdm(
            total=studies.total(),
            initial=studies.position(),
            unit=studies.unit(),
            bar_format=None if studies.scale is _Scale.TRIALS else _AMOUNTS,
            file=stderr if is_live else io.StringIO(),
            smoothing=0,
        ) as bar,
        logging_redirect_tqdm([logging.getLogger("addbo")]),
    ):
        closing = threading.Event()
        log = None if is_live else stderr
        thread = threading.Thread(target=_draw, args=(bar, studies, closing, log), daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()


class _Scale(Enum):
    """What fills the bar."""

    TRIALS = auto()
    COST = auto()
    TIME = auto()


class _Studies:
    """The studies that one bar follows."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self._engines = [Engine.open(plan.out) for plan in plans]
        self._followed = [Progress(engine.snapshot()) for engine in self._engines]
        self.scale = self._common_scale()

    def _common_scale(self) -> _Scale:
        if any(plan.run.budget.trials < MAX_TRIALS for plan in self._plans):
            return _Scale.TRIALS
        if all(progress.snapshot.costs.budget for progress in self._followed):
            return _Scale.COST
        if all(plan.run.budget.is_of_time for plan in self._plans):
            return _Scale.TIME
        return _Scale.TRIALS

    def unit(self) -> str:
        if self.scale is _Scale.COST:
            return printable(self._followed[0].snapshot.costs.name)
        return "seconds" if self.scale is _Scale.TIME else "trial"

    def _budgets(self) -> list[float]:
        if self.scale is _Scale.COST:
            return [progress.snapshot.costs.budget or 0 for progress in self._followed]
        if self.scale is _Scale.TIME:
            return [plan.run.budget.seconds for plan in self._plans]
        return [plan.run.budget.trials for plan in self._plans if plan.run.evaluator]

    def total(self) -> float | None:
        is_open_ended = self.scale is _Scale.TRIALS and MAX_TRIALS in self._budgets()
        return None if is_open_ended else sum(self._budgets())

    def position(self) -> float:
        """The last trial may go past a budget of cost or time, but the bar ends there."""
        if self.scale is _Scale.TRIALS:
            return self.finished_trials()
        snapshots = [progress.snapshot for progress in self._followed]
        if self.scale is _Scale.COST:
            used = [snapshot.costs.spent for snapshot in snapshots]
        else:
            used = [round(snapshot.metadata.elapsed, 1) for snapshot in snapshots]
        return sum(map(min, used, self._budgets()))

    def update(self) -> None:
        for progress, engine in zip(self._followed, self._engines, strict=True):
            progress.update(engine.snapshot())

    def finished_trials(self) -> int:
        return sum(len(progress.rows) for progress in self._followed)

    def savings(self) -> str | None:
        """What the race of workloads has saved."""
        every = [progress.runs for progress in self._followed if progress.runs]
        saved = sum(runs.saved for runs in every)
        if not saved:
            return None
        return f"{saved / (saved + sum(runs.made for runs in every)):.0%} of runs saved"

    def remark(self) -> str | None:
        """Gives the text that follows the bar."""
        if len(self._followed) > 1:
            ended = sum(bool(progress.snapshot.metadata.ended) for progress in self._followed)
            return f"{ended} of {len(self._followed)} studies"
        rows = self._followed[0].rows
        last = rows[-1] if rows else {}
        if "best_value" in last:
            return f"best {last['best_value']:.6g}"
        if "front_size" in last:
            return f"{last['front_size']} on the front"
        return None


def _draw(
    bar: "tqdm[Any]", studies: _Studies, closing: threading.Event, log: TextIO | None
) -> None:
    """Redraws until it is closed, and once after. A log gets whole lines in place of redraws."""
    is_last = False
    while not is_last:
        is_last = closing.wait(_SECONDS_IN_LOG if log else _SECONDS_ON_TERMINAL)
        before = studies.finished_trials()
        studies.update()
        finished = studies.finished_trials()
        bar.n = studies.position()
        count = None if studies.scale is _Scale.TRIALS else f"{finished} trials"
        bar.set_postfix_str(
            ", ".join(filter(None, [count, studies.remark(), studies.savings()])), refresh=False
        )
        if log is None:
            bar.refresh()
        elif finished > before:
            print(bar, file=log, flush=True)
