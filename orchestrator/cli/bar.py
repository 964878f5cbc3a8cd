"""The progress bar."""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from orchestrator.analysis.progress import Progress
from orchestrator.engine.engine import Engine
from orchestrator.launch.plan import Plan
from orchestrator.storage.trial_rows import MAX_TRIALS


@contextmanager
def progress_bar(plans: Sequence[Plan]) -> Iterator[None]:
    """Reads the studies' files, so it works wherever their loops run."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    engines = [Engine.open(plan.out) for plan in plans]
    followed = [Progress(engine.snapshot()) for engine in engines]
    total = sum(plan.run.budget.trials for plan in plans if plan.run.evaluator)
    closing, live = threading.Event(), sys.stderr.isatty()

    def draw() -> None:
        closed = False
        while not closed:
            closed = closing.wait(0.25 if live else 5)
            for progress, engine in zip(followed, engines, strict=True):
                progress.update(engine.snapshot())
            before, bar.n = bar.n, sum(len(progress.rows) for progress in followed)
            if len(plans) > 1:
                ended = sum(bool(progress.snapshot.metadata.ended) for progress in followed)
                bar.set_postfix_str(f"{ended} of {len(plans)} studies", refresh=False)
            elif bar.n and "best_value" in (last := followed[0].rows[-1]):
                bar.set_postfix_str(f"best {last['best_value']:.6g}", refresh=False)
            elif bar.n and "front_size" in last:
                bar.set_postfix_str(f"{last['front_size']} on the front", refresh=False)
            if live:
                bar.refresh()
            elif bar.n > before:  # a log gets whole lines
                print(bar, file=terminal, flush=True)

    if not total:
        yield
        return
    with (
        os.fdopen(os.dup(2), "w") as terminal,  # descriptor 2 goes to a file during a trial
        tqdm(
            total=None if plans[0].run.budget.trials == MAX_TRIALS else total,
            initial=sum(len(progress.rows) for progress in followed),
            unit="trial",
            file=terminal if live else io.StringIO(),
            smoothing=0,
        ) as bar,
        logging_redirect_tqdm([logging.getLogger("addbo")]),
    ):
        (thread := threading.Thread(target=draw, daemon=True)).start()
        try:
            yield
        finally:
            closing.set()
            thread.join()
