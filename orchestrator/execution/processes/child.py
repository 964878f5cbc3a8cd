"""Calls a function in a process of its own, under the guard."""

import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.execution.processes.process import JOURNAL, Journal, TrialFailure, supervise
from orchestrator.execution.reports import Reports, served, through
from orchestrator.execution.view import View
from orchestrator.secrecy.mask import Mask
from orchestrator.trial import Outcome, Report


def call(
    function: Callable[[Reports], Outcome],
    report: Report,
    folder: Path,
    view: View | None,
    timeout: float,
    stop: threading.Event,
    held: Sequence[int],
    mask: Mask,
) -> Outcome:
    """Calls the function with a way to `report`. Its answer stands even if its exit then hangs."""
    import cloudpickle

    with TemporaryDirectory() as scratch, served(report) as pipe:
        # The child needs our import path before it can unpickle the function.
        Path(scratch, "call").write_bytes(pickle.dumps(sys.path) + cloudpickle.dumps(function))
        answer = Path(scratch, "answer")
        child = [sys.executable, "-Puc", f"import {__name__} as m; m._main()", scratch, str(pipe)]
        plan = view.plan if view else {}
        inherited = [pipe, *held]
        answered = False  # before it was told to stop, which may make it return too soon

        def should_stop() -> bool:
            nonlocal answered
            answered = answer.exists()
            return stop.is_set()

        try:
            supervise(child, folder, timeout, should_stop, plan=plan, pass_fds=inherited, mask=mask)
        except TrialFailure:
            if not answered or Journal.of(folder).problem:
                raise
        finally:
            (folder / JOURNAL).unlink(missing_ok=True)
        if not answer.exists():
            raise TrialFailure("the function ended its process without a result")
        return pickle.loads(answer.read_bytes())


def _main() -> None:
    """Runs in the child."""
    scratch = Path(sys.argv[1])
    pipe = int(sys.argv[2])
    with (scratch / "call").open("rb") as stream:
        sys.path[:] = pickle.load(stream)
        function = pickle.load(stream)
    outcome = function(through(pipe))
    draft = scratch / "draft"  # so that the parent never reads half an answer
    draft.write_bytes(pickle.dumps(outcome))
    draft.replace(scratch / "answer")
