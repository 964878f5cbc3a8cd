"""Starts a trial's host, and has it run programs. `host.py` is the other end."""

import json
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import connection
from pathlib import Path
from typing import IO, Any

from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.processes.resident import resident
from orchestrator.secrecy.mask import Mask

_KILLED = 128 + signal.SIGKILL  # the status of a guard that did not live to give its own


class _Fork:
    """A guard that the host has forked. `supervise` watches it as it would a `Popen`."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self.returncode: int | None = None

    def poll(self) -> int | None:
        if self.returncode is None and connection.wait([self._line], 0):
            self._read_status()
        return self.returncode

    def _read_status(self) -> None:
        self.returncode = _KILLED
        with suppress(ConnectionError):
            if status := self._line.recv(1):
                self.returncode = status[0]

    def end(self) -> None:
        """Stops its program if that is still running, and waits for its tear-down."""
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)
        if self.returncode is None:
            self._read_status()


@dataclass(frozen=True)
class Host:
    _requests: socket.socket
    _plan: Mapping[str, Any]  # what each fork must know of the trial's own plan

    @contextmanager
    def guarded(
        self,
        arguments: Sequence[str],
        plan: Mapping[str, Any],
        *,
        stdout: IO[bytes],
        stderr: IO[bytes],
        env: Mapping[str, str],
        mask: Mask,
        **_: Any,
    ) -> Iterator[_Fork]:
        """Stands in for `process.guarded`, from any thread.

        The program has the host's folder and environment, to which `env` is added.
        """
        request = {
            "arguments": arguments,
            "plan": {**self._plan, **plan},
            "env": env,
            "secrets": mask.names if mask else {},
        }
        ours, theirs = socket.socketpair()
        with ours:
            try:
                with theirs:
                    descriptors = [theirs.fileno(), stdout.fileno(), stderr.fileno()]
                    socket.send_fds(self._requests, [b"."], [*descriptors, plan["journal"]])
                ours.sendall(f"{json.dumps(request)}\n".encode())
            except ConnectionError:
                raise TrialFailure("the process that runs its workloads was killed") from None
            fork = _Fork(ours)
            try:
                yield fork
            finally:
                fork.end()


@contextmanager
def hosting(
    folder: Path,
    timeout: float,
    stop: Callable[[], bool],
    *,
    plan: Mapping[str, Any],
    **options: Any,
) -> Iterator[Host]:
    """Runs the plan's set-up before the block, within the timeout, and its tear-down after it.

    Raises `TrialFailure` if the set-up fails. The options are `supervise`'s.
    """
    host = [sys.executable, "-P", str(Path(__file__).with_name("host.py"))]
    if "view" in plan:
        host.append("orchestrator.execution.view")
    if options.get("mask"):
        host.append("orchestrator.execution.processes.masking")
    with resident(host, folder, plan={**plan, "is_host": True}, **options) as program:
        program.await_view(stop)
        program.await_word(time.monotonic(), timeout, stop)
        program.line.recv(1)
        inside = {key: plan[key] for key in ("view", "without", "may_build") if key in plan}
        yield Host(program.line, inside | {"is_inside": True})
