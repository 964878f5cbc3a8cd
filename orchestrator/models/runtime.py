"""How our own maths runs: on one BLAS thread, so that results match everywhere.

BLAS has one setting for the whole process, so one Python thread at a time may change it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib import import_module

import numpy as np
from threadpoolctl import ThreadpoolController

_turn = threading.Lock()


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # it has a BLAS of its own, and only loaded ones are found
    return ThreadpoolController()


@contextmanager
def _limited(threads: int | None) -> Iterator[None]:
    """Sets BLAS's threads, unless an enclosing block or another Python thread has the turn.

    With None it takes the turn and changes nothing, which keeps others from changing anything.
    """
    if not _turn.acquire(blocking=False):
        yield
        return
    try:
        limit = _controller().limit(limits=threads, user_api="blas") if threads else nullcontext()
        with limit:
            yield
    finally:
        _turn.release()


@cache
def _reuse_freed_memory() -> None:
    """Once glibc has freed a block this large (its limit is 32 MiB), it keeps smaller ones.

    Until then every n × n temporary costs page faults, which double the time of a fit. The block
    is never touched, so it takes no memory.
    """
    np.empty(30 * 2**20, dtype=np.uint8)


def one_thread() -> AbstractContextManager[None]:
    _reuse_freed_memory()
    return _limited(1)


def left_alone() -> AbstractContextManager[None]:
    """Inside, `one_thread` does nothing: for when a user's objective runs beside our maths."""
    return _limited(None)


def as_in_environment() -> AbstractContextManager[None]:
    """What a new process would have. A reused Ray worker keeps the threads of its first task."""
    wanted = os.environ.get("OPENBLAS_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return _limited(int(wanted) if wanted.isdigit() else None)
