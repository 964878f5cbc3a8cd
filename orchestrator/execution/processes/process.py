"""Runs a program under the guard, with a time limit and its output in files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from orchestrator.execution.processes.will import unmarked
from orchestrator.secrecy.mask import NO_MASK, Mask

MAX_OUTPUT = 100 * 2**20  # bytes, on each of the two streams
STDOUT, STDERR = "stdout.txt", "stderr.txt"
JOURNAL = ".journal"


class TrialFailure(Exception):
    """Its text is the whole reason: a traceback would add nothing."""


@dataclass(frozen=True)
class Journal:
    """How far a guarded program has come. The guard writes it, so it outlasts a killed parent."""

    began: bool = False  # its working directory is ready
    code: int | None = None  # its exit status or its set-up's, unless it was told to stop
    torn_down: bool = False
    trouble: str | None = None  # of the tear-down
    stale: Sequence[str] = ()  # the user's files that nothing renewed, and the tear-down removed
    problem: str | None = None  # of the guard's own work

    @classmethod
    def parse(cls, written: bytes) -> "Journal":
        fields = {}
        for line in written.splitlines():
            with suppress(ValueError):  # half a line
                fields.update(json.loads(line))
        return cls(**fields)

    @classmethod
    def of(cls, folder: Path) -> "Journal":
        with suppress(OSError):
            return cls.parse((folder / JOURNAL).read_bytes())
        return cls()


@contextmanager
def guarded(
    arguments: Sequence[str],
    plan: Mapping[str, Any] | None = None,
    env: Mapping[str, str] = os.environ,
    mask: Mask = NO_MASK,
    **options: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    """The program and all that it starts end with this block, or with this process."""
    # A dying Ray worker kills its direct children, so a shell stands between it and the guard.
    shield = ["sh", "-c", '"$@"; exit $?', "sh"]
    guard = [*shield, sys.executable, "-P", str(Path(__file__).with_name("guard.py"))]
    with subprocess.Popen(
        [*guard, json.dumps(plan or {}), *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,
        env=unmarked(env) | ({"ADDBO_MASK": json.dumps(mask.names)} if mask else {}),
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.communicate()  # which closes the pipe


def supervise(
    arguments: Sequence[str],
    folder: Path,
    timeout: float,
    stop: Callable[[], bool],
    *,
    plan: Mapping[str, Any],
    pass_fds: Sequence[int],
    **options: Any,
) -> None:
    """The options are `guarded`'s. `stop` and the timeout count until the program has ended."""
    deadline, problem = time.monotonic() + timeout, None
    with ExitStack() as stack:
        out, err, notes = (
            stack.enter_context(_lasting(folder / name)) for name in (STDOUT, STDERR, JOURNAL)
        )
        plan = {**plan, "journal": notes.fileno()}
        options |= {"stdout": out, "stderr": err, "pass_fds": [*pass_fds, notes.fileno()]}
        with guarded(arguments, plan, **options) as process:
            while not problem and process.poll() is None:
                time.sleep(0.02)
                journal = Journal.parse(os.pread(notes.fileno(), _size(notes), 0))
                if journal.code is not None or max(_size(out), _size(err)) > MAX_OUTPUT:
                    break
                if stop():
                    problem = "stopped"
                elif "view" in plan and not journal.began:
                    deadline = time.monotonic() + timeout
                elif time.monotonic() > deadline:
                    problem = f"timed out after {timeout:g} seconds"
        for file in (out, err):
            if _size(file) > MAX_OUTPUT:
                file.truncate(MAX_OUTPUT)
                problem = f"it printed over {MAX_OUTPUT >> 20} MiB, which is the limit"
    _check_ending(folder, problem, process.returncode)


def _check_ending(folder: Path, problem: str | None, status: int) -> None:
    """`status` is the guard's, which may have been killed after the program had ended well."""
    journal = Journal.of(folder)
    if journal.problem:
        raise TrialFailure(journal.problem)
    if not problem and journal.code != 0:
        code = journal.code or status
        problem = f"exit status {code}" if code else "it was told to stop"
        if code - 128 in set(signal.Signals):
            problem += f" ({signal.Signals(code - 128).name}: {signal.strsignal(code - 128)})"
    if problem:
        last = last_lines(folder / STDERR, 2000)[-10:]
        raise TrialFailure("\n".join([f"{problem}: {last[-1]}", *last[:-1]]) if last else problem)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


@contextmanager
def _lasting(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which is put back if the program empties its folder."""
    with path.open("w+b") as file:
        try:
            yield file
        finally:
            if not os.fstat(file.fileno()).st_nlink:
                path.parent.mkdir(parents=True, exist_ok=True)
                file.seek(0)
                with path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)


def last_lines(file: Path, size: int) -> list[str]:
    """The lines in the file's last bytes that are not blank."""
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - size, 0))
        text = stream.read().decode(errors="replace")
    return [line for line in text.splitlines() if line.strip()]
