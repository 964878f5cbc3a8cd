"""Linux's overlay file system, mounted for one process and its children alone."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import psutil

from orchestrator.execution.view.survey import is_shared

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_MNT_DETACH = 2
_LAYERS = b"lowerdir=lower,upperdir=upper,workdir=work,index=off,metacopy=off"


def is_possible(root: Path, scratch: Path) -> bool:
    """A child tries it, since a process cannot leave the namespace of a failed attempt."""
    if sys.platform != "linux":
        return False
    mounts = [Path(disk.mountpoint) for disk in psutil.disk_partitions(all=True)]
    if any(root in mount.parents for mount in mounts):  # an overlay would show these as empty
        return False
    test = scratch / "test"
    (test / "view").mkdir(parents=True)
    child = os.fork()
    if not child:
        try:
            with mounted(root, test, test / "view"):
                os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def mounted(root: Path, scratch: Path, view: Path) -> Iterator[None]:
    """The empty folder `view` shows the root in this block, and then holds what was written."""
    upper = scratch / "upper"
    upper.mkdir()
    (scratch / "work").mkdir()
    (scratch / "lower").symlink_to(root)  # the options cannot take every character of a path
    for entry in filter(is_shared, root.iterdir()):
        (upper / entry.name).symlink_to(entry)
    shutil.copystat(root, upper)
    options = _LAYERS + _separate_mounts()
    with chdir(scratch):
        _call("mount", b"overlay", bytes(view), b"overlay", 0, options)
    try:
        yield
    finally:
        _call("umount2", bytes(view), _MNT_DETACH)
        upper.replace(view)


def _separate_mounts() -> bytes:
    """Gives this process its own mounts, and returns the options that an overlay then needs."""
    user, group = os.geteuid(), os.getegid()
    options = b""
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:  # an ordinary user may mount in a user namespace
        _call("unshare", _CLONE_NEWNS | _CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        options = b",userxattr"
    _call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)  # so that no one else sees ours
    return options


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
