"""A guarded program that stays for all of a trial's workloads, and takes requests over a socket."""

import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import connection
from pathlib import Path
from typing import Any

from orchestrator.execution.processes.process import Journal, TrialFailure, supervise, timed_out


@dataclass(frozen=True)
class Resident:
    line: socket.socket  # to the program
    folder: Path  # has its output and its journal
    _has_view: bool
    _leaving: threading.Event  # it stops the program
    _supervision: Future[None]  # it is done once the guard has ended

    def await_word(self, since: float, timeout: float, stop: Callable[[], bool]) -> None:
        """Waits until the program has something to say, or else raises `TrialFailure`.

        `since` is the moment from which the timeout counts, by `time.monotonic`.
        """
        while True:
            if connection.wait([self.line], 0.02) and self._has_word():
                return
            if self._supervision.done():
                self._supervision.result()
                raise TrialFailure("it ended its process without a result")
            if stop():
                raise TrialFailure("stopped")
            if time.monotonic() > since + timeout and not self._has_ended():
                raise timed_out(timeout)

    def await_view(self, stop: Callable[[], bool]) -> None:
        """The time that it takes to make a view counts towards no timeout."""
        while self._has_view and not Journal.of(self.folder).began:
            if stop() or wait([self._supervision], 0.02).done:
                return

    def _has_word(self) -> bool:
        """At its end a socket is readable too. The guard is then about to say what happened."""
        with suppress(ConnectionError):
            if self.line.recv(1, socket.MSG_PEEK):
                return True
        wait([self._supervision], 0.02)
        return False

    def _has_ended(self) -> bool:
        """A timeout does not count during the tear-down."""
        return Journal.of(self.folder).code is not None

    def await_end(self, timeout: float, stop: Callable[[], bool]) -> None:
        """Gives the program that long to end by itself."""
        deadline = time.monotonic() + timeout
        while not (self._supervision.done() or stop() or time.monotonic() > deadline):
            wait([self._supervision], 0.02)

    def end(self) -> None:
        """Hangs up, stops the program, and waits for its tear-down."""
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_WR)
        self._leaving.set()
        wait([self._supervision])


@contextmanager
def resident(
    arguments: Sequence[str],
    folder: Path,
    *,
    plan: Mapping[str, Any],
    pass_fds: Sequence[int],
    **options: Any,
) -> Iterator[Resident]:
    """Starts the program, with the descriptor of its socket as a last argument.

    It ends with the block. The options are `supervise`'s.
    """
    ours, theirs = socket.socketpair()
    leaving = threading.Event()

    def guard() -> None:
        with theirs:
            words = [*arguments, str(theirs.fileno())]
            inherited = [*pass_fds, theirs.fileno()]
            supervise(
                words, folder, math.inf, leaving.is_set, plan=plan, pass_fds=inherited, **options
            )

    with ours, ThreadPoolExecutor(1) as thread:
        program = Resident(ours, folder, "view" in plan, leaving, thread.submit(guard))
        try:
            yield program
        finally:
            program.end()
