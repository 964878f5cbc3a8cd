"""A study's file locks. The system lets go of one when its holder dies."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator.errors import UserError

_PEEK = 1  # seconds to wait for the lock, which `is_running` takes for a moment
_POLL = 0.002  # seconds between tries for a lock that is held only for moments
_claimed: set[Path] = set()  # by this process


def lock(folder: Path, name: str, timeout: float = -1) -> FileLock:
    return FileLock(folder / f".{name}.lock", timeout=timeout)


def turn_to_write(folder: Path) -> AbstractContextManager[object]:
    """Unlike SQLite's own lock, this one outlasts a copying of the folder by its holder."""
    return lock(folder, "write").acquire(poll_interval=_POLL)


@contextmanager
def claim(folder: Path | None) -> Iterator[None]:
    """Holds a folder for one runner."""
    with ExitStack() as stack:
        if folder:
            try:
                stack.enter_context(lock(folder, "run", timeout=_PEEK))
            except Timeout:
                raise UserError(f"another process is running {folder}. Stop it, or wait") from None
            _claimed.add(folder.resolve())
            stack.callback(_claimed.discard, folder.resolve())
        yield


def is_running(folder: Path) -> bool:
    if not (folder / ".run.lock").exists():  # looking should not make the file
        return False
    try:
        with lock(folder, "run", timeout=0):
            return False
    except OSError as error:  # a read-only folder has no runner
        return isinstance(error, Timeout)


def is_running_elsewhere(folder: Path) -> bool:
    return folder.resolve() not in _claimed and is_running(folder)
