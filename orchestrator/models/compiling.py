"""Compiles with Numba, and keeps the machine code wherever that is possible.

A read-only install, a home that is missing or read-only, and a full disk only cost time.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba import config, njit


@contextmanager
def _usual_folder() -> Iterator[None]:
    """Numba's own choice: NUMBA_CACHE_DIR, beside the source, or in the home."""
    has_choice = config.CACHE_DIR or os.access(Path(__file__).parent, os.W_OK)  # type: ignore[attr-defined]
    if not has_choice:
        Path.home()  # raises without one, where Numba would make a folder called ~ right here
    yield


@contextmanager
def _private_folder() -> Iterator[None]:
    """A temporary folder of this user's alone, because Numba runs the code that it finds there."""
    folder = Path(tempfile.gettempdir(), f"addbo-numba-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(folder):
        raise PermissionError(f"other users could write to {folder}")
    settings: Any = config
    usual = settings.CACHE_DIR
    settings.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        settings.CACHE_DIR = usual


def _is_private(folder: Path) -> bool:
    """Whether it is a real folder that no other user can enter, or swap for another."""
    parent_mode = folder.parent.stat().st_mode
    others_write_to_parent = parent_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if others_write_to_parent and not parent_mode & stat.S_ISVTX:
        return False
    found = folder.lstat()
    others_have_access = found.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not others_have_access


_places = [_usual_folder, _private_folder]  # those that have not failed in this process


def compiled(signature: tuple[Any, ...], **options: Any) -> Callable[[Any], Any]:
    """Like `njit`. It compiles at once, so that no later call can fail on the cache."""

    def decorate(function: Any) -> Any:
        while _places:
            # Numba raises RuntimeError when it finds no folder that it can write to.
            with suppress(OSError, RuntimeError), _places[0]():
                return njit(signature, cache=True, **options)(function)
            del _places[0]
        return njit(signature, **options)(function)

    return decorate
