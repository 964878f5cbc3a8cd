"""Masks what programs print on its way to a file, so that no secret is ever written there."""

import os
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.secrecy.mask import Mask

_CHUNK = 2**16  # bytes
_LONGEST_LINE = 2**20


class MaskedPipe:
    """What is written to `entrance` reaches the target, line by line."""

    def __init__(self, target: int, mask: Mask) -> None:
        self._target = os.dup(target)
        self._mask = mask
        self._exit, self.entrance = os.pipe()
        os.set_blocking(self._exit, False)
        self._held = b""  # the beginning of a line
        self._turn = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        while select.select([self._exit], [], []):
            with self._turn:
                self._pass_on(_CHUNK)

    def _pass_on(self, size: int) -> None:
        with suppress(BlockingIOError):
            self._held += os.read(self._exit, size)
        end = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
        self._write(self._mask.data(self._held[:end]))
        self._held = self._held[end:]
        if len(self._held) > _LONGEST_LINE:  # its end may be the beginning of a secret
            masked = self._mask.data(self._held)
            self._write(masked[:-_CHUNK])
            self._held = masked[-_CHUNK:]

    def _write(self, data: bytes) -> None:
        with suppress(OSError):  # on a full disk, the program must not wait for ever
            while data:
                written = os.write(self._target, data)
                data = data[written:]

    def flush(self) -> None:
        """Passes on all that has been written so far, which is at most what a pipe holds."""
        with self._turn:
            self._pass_on(_LONGEST_LINE)
            self._write(self._mask.data(self._held))
            self._held = b""


@contextmanager
def masked(target: int, mask: Mask) -> Iterator[int]:
    """A descriptor to give a program. A server that it leaves running can go on writing to it."""
    pipe = MaskedPipe(target, mask)
    try:
        yield pipe.entrance
    finally:
        pipe.flush()
