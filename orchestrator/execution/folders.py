"""A trial's folder, and what a function prints into it."""

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator.execution.process import STDERR, STDOUT

_PATIENCE = 130  # seconds: a little more than a tear-down gets


@contextmanager
def fresh(folder: Path | None) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """An empty folder, and the descriptor of its lock.

    The trial's processes inherit that. So after a kill, a rerun waits until they have cleaned up.
    """
    if folder is None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Path(scratch), ()
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (file := folder.with_name(f".{folder.name}.lock")).open("w") as lock:
        for _ in range(_PATIENCE * 20):  # a function's forked child may hold it for ever
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.05)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        try:
            yield folder, (lock.fileno(),)
        finally:
            file.unlink(missing_ok=True)
    tidy(folder)


def tidy(folder: Path) -> None:
    """It is kept only if the trial has left something in it."""
    with suppress(OSError):
        for file in (folder / STDOUT, folder / STDERR):
            if file.exists() and not file.stat().st_size:
                file.unlink()
        folder.rmdir()


@contextmanager
def captured(folder: Path) -> Iterator[None]:
    """Redirects the descriptors too, for the sake of C libraries and child processes."""
    with (folder / STDOUT).open("w") as out, (folder / STDERR).open("w") as err:
        saved = {1: os.dup(1), 2: os.dup(2)}
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        try:
            with redirect_stdout(sys.__stdout__), redirect_stderr(sys.__stderr__):
                try:
                    yield
                finally:
                    sys.stdout.flush()
                    sys.stderr.flush()
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)
