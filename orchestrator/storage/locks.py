"""A study's file locks. The system lets go of one when its holder dies."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator.errors import UserError

_PEEK = 1  # seconds to wait for the lock, which `is_running` takes for a moment
_REMOTE = "nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "sshfs"
_claimed: set[Path] = set()  # by this process


def lock(folder: Path, name: str, timeout: float = -1) -> FileLock:
    return FileLock(folder / f".{name}.lock", timeout=timeout)


def _warn_if_remote(folder: Path) -> None:
    """SQLite's write-ahead log needs memory that all its users share."""
    import psutil

    mounts = (
        own for own in psutil.disk_partitions(all=True) if folder.is_relative_to(own.mountpoint)
    )
    mount = max(mounts, key=lambda own: len(own.mountpoint), default=None)
    if mount and mount.fstype.removeprefix("fuse.").startswith(_REMOTE):
        logging.getLogger("addbo").warning(
            "%s is on a network file system (%s). Using it from two machines at once can damage "
            "it: prefer a local disk",
            folder,
            mount.fstype,
        )


@contextmanager
def claim(folder: Path | None) -> Iterator[None]:
    """Holds a folder for one runner."""
    with ExitStack() as stack:
        if folder:
            try:
                stack.enter_context(lock(folder, "run", timeout=_PEEK))
            except Timeout:
                raise UserError(f"another process is running {folder}. Stop it, or wait") from None
            _warn_if_remote(folder.resolve())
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
