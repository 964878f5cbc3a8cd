"""Commands that run once this process has died, even of SIGKILL."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

# A detached shell waits on a pipe. A line calls it off, and the pipe's closing sets it going.
_WAIT = 'exec 3<&0; (read -r _ <&3 || exec "$@") 2>/dev/null &'
_pending: set["Will"] = set()
MARK = "ADDBO_RUN_"  # begins the variables that condemn a process to end with this one


def unmarked(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a process that must outlive this one, to clean up after it."""
    return {name: value for name, value in environment.items() if not name.startswith(MARK)}


class Will:
    """A command that runs when this process dies, unless it has been revoked by then."""

    def __init__(self, command: Sequence[str]) -> None:
        self._turn = threading.Lock()
        self._shell: Any = subprocess.Popen(
            ["sh", "-c", _WAIT, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd="/",
            env=unmarked(os.environ),
            start_new_session=True,
        )
        self._shell.wait()
        _pending.add(self)

    def revoke(self) -> None:
        self._settle(b"\n")

    def carry_out(self) -> None:
        """Runs the command now, and waits for it."""
        self._settle(b"")

    def _settle(self, word: bytes) -> None:
        with self._turn:
            if self in _pending:
                _pending.remove(self)
                with suppress(BrokenPipeError), self._shell.stdin, self._shell.stdout:
                    self._shell.stdin.write(word)
                    self._shell.stdin.close()
                    self._shell.stdout.read()


def _disown() -> None:
    """Runs in a forked child, which would otherwise keep the pipes open."""
    while _pending:
        _pending.pop()._shell.stdin.close()


os.register_at_fork(after_in_child=_disown)
