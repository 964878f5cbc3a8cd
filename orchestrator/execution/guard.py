"""`python guard.py STAGES PROGRAM ...` runs a program and ends all that it started.

That happens when the program exits or when standard input closes. The parent holds the other end
of that pipe, so it closes even when the parent is killed with SIGKILL.

STAGES is JSON, and may have commands for `setup` and `teardown`, and a `log` for their output.
What a set-up leaves running lives until the tear-down has ended, and that runs whatever happens.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 3  # seconds between SIGTERM and SIGKILL, for a script to clean up
_TEARDOWN = 120  # seconds for each of those commands


def _signal(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _run(arguments: list[str], abort: threading.Event, **output: Any) -> tuple[int, int | None]:
    """Its exit status, and its process group."""
    try:
        child = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, process_group=0, close_fds=False, **output
        )
    except OSError as error:
        print(
            f"cannot run {arguments[0]}: {error.strerror}",
            file=output.get("stderr", sys.stderr),
            flush=True,
        )
        return 127, None
    ended = threading.Event()

    def watch() -> None:
        abort.wait()
        for number, wait in ((signal.SIGTERM, 0), (signal.SIGKILL, _GRACE)):
            if not ended.wait(wait):
                _signal(child.pid, number)

    threading.Thread(target=watch, daemon=True).start()
    while (found := os.wait())[0] != child.pid:  # an adopted daemon must not linger as a zombie
        pass
    ended.set()
    child.returncode = code = os.waitstatus_to_exitcode(found[1])
    return code if code >= 0 else 128 - code, child.pid


def _stage(name: str | None, arguments: list[str], abort: threading.Event, log: str) -> int:
    """If it has a name and fails, its last words go to our own standard error."""
    Path(log).parent.mkdir(parents=True, exist_ok=True)  # the program may have removed it
    with Path(log).open("a+", errors="replace") as output:
        start = output.tell()
        if (code := _run(arguments, abort, stdout=output, stderr=output)[0]) and name:
            output.seek(max(start, output.seek(0, os.SEEK_END) - 1000))
            last = ["", *filter(str.strip, output.read().splitlines())][-1]
            print(f"the {name} {arguments[0]} failed (see setup.txt): {last}", file=sys.stderr)
    return code


def main(stages: dict[str, Any], arguments: list[str]) -> int:
    if sys.platform == "linux":  # adopt the processes that detach themselves
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    abort, code = threading.Event(), 0
    signal.signal(signal.SIGTERM, lambda *_: abort.set())

    def listen() -> None:
        os.read(0, 1)
        abort.set()

    threading.Thread(target=listen, daemon=True).start()
    for words in stages.get("setup", ()):
        code = code or abort.is_set() or _stage("set-up", words, abort, stages["log"])
    if not (code or abort.is_set()):
        code, group = _run(arguments, abort)
        if group:
            _signal(group, signal.SIGKILL)
    for words in stages.get("teardown", ()):
        (timer := threading.Timer(_TEARDOWN, (late := threading.Event()).set)).start()
        _stage(None if code else "tear-down", words, late, stages["log"])
        timer.cancel()
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=0.2)
    return int(code)


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
