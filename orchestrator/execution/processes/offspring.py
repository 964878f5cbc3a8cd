"""Ends the processes that a function starts, when it runs in this process and so under no guard."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from orchestrator.execution.processes import interrupts
from orchestrator.execution.processes.will import MARK, Will

_endings: list[float] = []  # when processes were ended while this one lived on


@contextmanager
def watched() -> Iterator[None]:
    """What is started in this block ends if the block is interrupted, or if this process dies.

    A program inherits the mark as a variable, and a fork as an open file.
    """
    with NamedTemporaryFile(prefix=MARK, delete=False) as file:
        mark = Path(file.name).resolve()
        reaper = Path(__file__).with_name("reaper.py")
        arguments = [str(mark), str(os.getpid()), str(os.getpgrp())]
        will = Will([sys.executable, "-P", str(reaper), *arguments])

        def end() -> None:
            _endings.append(time.time())
            will.carry_out()

        os.environ[mark.name] = "1"
        try:
            with interrupts.unblocked_by(end):
                yield
        except (KeyboardInterrupt, SystemExit):
            end()
            raise
        finally:
            os.environ.pop(mark.name, None)
            will.revoke()
            mark.unlink(missing_ok=True)


def ended_since(moment: float) -> bool:
    """Whether a function that began then may have lost its processes."""
    return bool(_endings) and _endings[-1] >= moment
