"""Control over when Ctrl-C and SIGTERM take effect. Only the main thread gets signals."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def _noted(*, at_once: bool) -> Iterator[None]:
    on_main = threading.current_thread() is threading.main_thread()
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM) if on_main}
    noted = []

    def note(stop: int, frame: object) -> None:
        noted.append(stop)
        if at_once:
            raise KeyboardInterrupt

    for stop, handler in handlers.items():
        if handler is signal.default_int_handler:
            signal.signal(stop, note)
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    if noted:
        raise KeyboardInterrupt


def deferred() -> AbstractContextManager[None]:
    """An interrupt waits for the end of the block. Handlers that the block sets are undone."""
    return _noted(at_once=False)


def insisted() -> AbstractContextManager[None]:
    """An interrupt that the block swallows, as training loops do, is raised again at its end."""
    return _noted(at_once=True)
