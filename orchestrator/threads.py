"""One BLAS thread for our own maths: results then match everywhere, and studies don't collide.

BLAS has one setting for the whole process. So the limit lasts until the last of our threads is
done with it, and gives way while a user's objective runs on another.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock, _limit = threading.Lock(), ExitStack()
_busy = {"maths": 0, "objective": 0}  # threads


def _wanted() -> bool:
    return _busy["maths"] > 0 and _busy["objective"] == 0


def _count(kind: str, step: int) -> None:
    with _lock:
        limited = _wanted()
        _busy[kind] += step
        if not _wanted():
            _limit.close()
        elif not limited:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))


@contextmanager
def _busy_with(kind: str) -> Iterator[None]:
    _count(kind, 1)
    try:
        yield
    finally:
        _count(kind, -1)


def one_thread() -> AbstractContextManager[None]:
    return _busy_with("maths")


def users_threads() -> AbstractContextManager[None]:
    return _busy_with("objective")
