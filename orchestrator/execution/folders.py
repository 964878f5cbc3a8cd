"""A trial's folder, and what a function prints into it."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from orchestrator.execution.processes.process import STDERR, STDOUT
from orchestrator.secrecy.mask import Mask

_PATIENCE = 130  # seconds: a little more than a tear-down gets
WORKLOADS = "workloads"  # in a trial's folder, it has a folder for each
EARLIER = "before-resume-"  # there too, with a number: what an interrupted run of it had left
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,79}", re.ASCII)


def trial_folder(study: Path, trial_id: int) -> Path:
    return study / "trials" / str(trial_id)


def workload_folder(of_trial: Path, workload: str) -> Path:
    """A name that is no plain file name is made one, and a digest keeps it apart from others."""
    name = workload
    if not _PLAIN_NAME.fullmatch(name):
        readable = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-60:].lstrip(".-")
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
        name = f"{readable}-{digest}"
    return of_trial / WORKLOADS / name


@contextmanager
def fresh(folder: Path | None, keeping: Collection[str] = ()) -> Iterator[Path]:
    """A folder that is empty, but for those workloads' own. Without a name, it is temporary."""
    if folder is None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
        return
    empty(folder, keeping)
    yield folder
    tidy(folder)


def empty(folder: Path, keeping: Collection[str] = ()) -> None:
    """Makes the folder, or removes what it holds but for the files of those workloads."""
    if keeping:
        kept = {workload_folder(folder, workload) for workload in keeping}
        for other in set(folder.glob(f"{WORKLOADS}/*/")) - kept:
            shutil.rmtree(other, ignore_errors=True)
        _set_aside(folder)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)


def _set_aside(folder: Path) -> None:
    """The shared files may be half a build, or the output of workloads that will not run again."""
    earlier = set(folder.glob(f"{EARLIER}*"))
    target = folder / f"{EARLIER}{len(earlier) + 1}"
    for entry in set(folder.glob("*")) - earlier - {folder / WORKLOADS}:
        target.mkdir(exist_ok=True)
        entry.rename(target / entry.name)


@contextmanager
def locked(folder: Path | None) -> Iterator[tuple[int, ...]]:
    """The descriptor of the folder's lock, for the trial's processes to inherit.

    So after a kill, whatever runs next can wait until they have cleaned up.
    """
    if folder is None:
        yield ()
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    file = folder.with_name(f".{folder.name}.lock")
    with file.open("w") as lock:
        _acquire(lock)
        yield (lock.fileno(),)
    file.unlink(missing_ok=True)


def await_leftovers(trials: Path) -> None:
    """Waits until the processes of an earlier run have ended."""
    for file in [*trials.glob(".*.lock"), *trials.glob(f"*/{WORKLOADS}/.*.lock")]:
        with file.open("w") as lock:
            _acquire(lock)
        file.unlink(missing_ok=True)


def _acquire(lock: IO[str]) -> None:
    for _ in range(_PATIENCE * 20):  # a process that has escaped may hold it for ever
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.05)


def tidy(folder: Path) -> None:
    """Removes empty output files, and the folder too unless the trial has left something in it."""
    with suppress(OSError):
        (folder / WORKLOADS).rmdir()
    with suppress(OSError):
        for file in (folder / STDOUT, folder / STDERR):
            if file.exists() and not file.stat().st_size:
                file.unlink()
        folder.rmdir()


@contextmanager
def captured(folder: Path, mask: Mask) -> Iterator[None]:
    """Sends output to the folder's files, even that of C libraries and child processes."""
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
            # Secrets are masked afterwards, and not through a pipe. A library that prints while
            # it holds the GIL would fill the pipe, and wait for ever.
            mask_output(folder, mask)


def mask_output(folder: Path, mask: Mask) -> None:
    mask.file(folder / STDOUT)
    mask.file(folder / STDERR)
