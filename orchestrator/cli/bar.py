"""The progress bar."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from orchestrator.analysis.progress import Progress
from orchestrator.engine.engine import Engine
from orchestrator.launch.plan import Plan
from orchestrator.storage.trial_rows import MAX_TRIALS

if TYPE_CHECKING:
    from tqdm import tqdm

_SECONDS_ON_TERMINAL = 0.25  # between redraws
_SECONDS_IN_LOG = 5


@contextmanager
def progress_bar(plans: Sequence[Plan]) -> Iterator[None]:
    """Reads the studies' files, so it works wherever their loops run."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    total = sum(plan.run.budget.trials for plan in plans if plan.run.evaluator)
    if not total:
        yield
        return
    studies = _Studies(plans)
    is_unlimited = plans[0].run.budget.trials == MAX_TRIALS
    is_live = sys.stderr.isatty()
    with (
        os.fdopen(os.dup(2), "w") as stderr,  # descriptor 2 goes to a file during a trial
        tqdm(
            total=None if is_unlimited else total,
            initial=studies.finished_trials(),
            unit="trial",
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


class _Studies:
    """The studies that one bar follows."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._engines = [Engine.open(plan.out) for plan in plans]
        self._followed = [Progress(engine.snapshot()) for engine in self._engines]

    def update(self) -> None:
        for progress, engine in zip(self._followed, self._engines, strict=True):
            progress.update(engine.snapshot())

    def finished_trials(self) -> int:
        return sum(len(progress.rows) for progress in self._followed)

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
        studies.update()
        before = bar.n
        bar.n = studies.finished_trials()
        if remark := studies.remark():
            bar.set_postfix_str(remark, refresh=False)
        if log is None:
            bar.refresh()
        elif bar.n > before:
            print(bar, file=log, flush=True)
