"""Control over when Ctrl-C, SIGTERM and SIGHUP take effect. Only the main thread gets signals."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
_STUCK = 1  # seconds for the main thread to hear a signal
_heard = threading.Event()  # set once the main thread has heard a signal
_swallowed = threading.Event()  # set from a signal inside `insisted` until that block ends
_listening = threading.Event()  # set inside `unblocked_by`


def _on_main() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def _noted(*, at_once: bool) -> Iterator[None]:
    """Raises `KeyboardInterrupt` at the end of the block if a signal came during it."""
    stops = STOPS if _on_main() else ()
    handlers = {stop: signal.getsignal(stop) for stop in stops}
    noted = []

    def note(stop: int, frame: object) -> None:
        noted.append(stop)
        _heard.set()
        if at_once:
            _swallowed.set()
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
            _swallowed.clear()
    if noted:
        raise KeyboardInterrupt


def deferred() -> AbstractContextManager[None]:
    """An interrupt waits for the end of the block. Handlers that the block sets are undone."""
    return _noted(at_once=False)


def insisted() -> AbstractContextManager[None]:
    """An interrupt that the block swallows, as training loops do, is raised again at its end."""
    return _noted(at_once=True)


def insist() -> None:
    """Inside `insisted`, raises such an interrupt now."""
    if _swallowed.is_set():
        raise KeyboardInterrupt


@contextmanager
def unblocked_by(action: Callable[[], object]) -> Iterator[None]:
    """Python hears no signal while it waits in `os.system`. Another thread then calls `action`."""
    if not _on_main() or signal.getsignal(signal.SIGTERM) is not signal.default_int_handler:
        yield
        return
    stops = {stop for stop in STOPS if signal.getsignal(stop) is signal.default_int_handler}
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    _heard.clear()

    def listen() -> None:
        with receiver:
            while numbers := receiver.recv(64):
                if stops.intersection(numbers) and not _heard.wait(_STUCK):
                    action()

    threading.Thread(target=listen, daemon=True).start()
    with sender:
        before = signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
        _listening.set()
        try:
            yield
        finally:
            _listening.clear()
            signal.set_wakeup_fd(before)


def _stop_listening() -> None:
    """Runs in a fork, since the SIGTERM with which a pool ends its workers is not meant for us."""
    if _listening.is_set():
        signal.set_wakeup_fd(-1)


os.register_at_fork(after_in_child=_stop_listening)
