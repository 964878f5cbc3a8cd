"""`python guard.py PROGRAM ...` runs a program and ends all that it started.

That happens when the program exits or when standard input closes. The parent holds the other end
of that pipe, so it closes even when the parent is killed with SIGKILL.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 3  # seconds between SIGTERM and SIGKILL, for a script to clean up


def main(arguments: list[str]) -> int:
    if sys.platform == "linux":  # adopt the processes that detach themselves
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, process_group=0, close_fds=False
        )
    except OSError as error:
        print(f"cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def watch() -> None:
        os.read(0, 1)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGTERM)
        time.sleep(_GRACE)
        child.kill()

    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    threading.Thread(target=watch, daemon=True).start()
    code = child.wait()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=0.2)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
