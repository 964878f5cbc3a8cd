"""One BLAS thread for our own maths: results then match everywhere, and studies don't collide."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")
