"""Runs a program under the guard, with a time limit and its output in files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAX_OUTPUT = 100 * 2**20  # bytes, on each of the two streams
STDOUT, STDERR = "stdout.txt", "stderr.txt"


class TrialFailure(Exception):
    """Its text is the whole reason: a traceback would add nothing."""


@contextmanager
def guarded(
    arguments: Sequence[str], stages: Any = None, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """The program and all that it starts end with this block, or with this process."""
    # A dying Ray worker kills its direct children, so a shell stands between it and the guard.
    shield = ["sh", "-c", '"$@"; exit $?', "sh"]
    guard = [*shield, sys.executable, "-P", str(Path(__file__).with_name("guard.py"))]
    with subprocess.Popen(
        [*guard, json.dumps(stages or {}), *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.communicate()  # which closes the pipe


def kill_when_we_die(targets: Sequence[int]) -> Callable[[], object]:
    """Processes or, if negative, process groups. Returns the function that calls this off."""
    script = 'exec 3<&0; (read -r _ <&3 || for id; do kill -9 "$id"; done) >/dev/null 2>&1 &'
    command = ["sh", "-c", script, "sh", *map(str, targets)]
    watcher: Any = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    watcher.wait()
    os.register_at_fork(after_in_child=watcher.stdin.close)
    return lambda: watcher.communicate(b"\n")


def supervise(
    arguments: Sequence[str],
    folder: Path,
    timeout: float,
    stop: Callable[[], bool],
    **options: Any,
) -> None:
    """`stop` is asked as it runs, and the options are `guarded`'s."""
    deadline, problem = time.monotonic() + timeout, None
    with (folder / STDOUT).open("w+b") as out, (folder / STDERR).open("w+b") as err:
        with guarded(arguments, stdout=out, stderr=err, **options) as process:
            while not problem and process.poll() is None:
                time.sleep(0.02)
                if stop():
                    problem = "stopped"
                elif time.monotonic() > deadline:
                    problem = f"timed out after {timeout:g} seconds"
                elif max(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_OUTPUT:
                    break
        for file in (out, err):
            if os.fstat(file.fileno()).st_size > MAX_OUTPUT:
                file.truncate(MAX_OUTPUT)
                problem = f"it printed over {MAX_OUTPUT >> 20} MiB, which is the limit"
            if not os.fstat(file.fileno()).st_nlink:  # the program has emptied its folder
                folder.mkdir(parents=True, exist_ok=True)
                with Path(file.name).open("wb") as copy:
                    file.seek(0)
                    shutil.copyfileobj(file, copy)
    if not problem and (code := process.returncode):
        named = code - 128 in set(signal.Signals)
        problem = f"exit status {code}" + (
            f" ({signal.Signals(code - 128).name}: {signal.strsignal(code - 128)})" if named else ""
        )
    if problem:
        last = last_lines(folder / STDERR, 2000)[-10:]
        raise TrialFailure("\n".join([f"{problem}: {last[-1]}", *last[:-1]]) if last else problem)


def last_lines(file: Path, size: int) -> list[str]:
    """The lines in the file's last bytes that are not blank."""
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - size, 0))
        text = stream.read().decode(errors="replace")
    return [line for line in text.splitlines() if line.strip()]
