"""`python reaper.py MARK OWNER GROUP` ends the processes that `offspring.watched` has marked.

OWNER is the process that made the mark, alive or not, and GROUP is its process group. The reaper's
own process has waited since then, so anything older than it is spared.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

_GRACE = 3  # seconds between SIGTERM and SIGKILL
_ROUNDS = 5  # a process may start another as it ends
_GONE = psutil.Error, OSError


def _birth(process: psutil.Process) -> tuple[float, int]:
    """Orders processes by when they started. The id breaks a tie within one tick of the clock."""
    return process.create_time(), process.pid


def _is_marked(process: psutil.Process, mark: Path, owner: int, group: int) -> bool:
    if _birth(process) <= _birth(psutil.Process()) or not _is_alive(process):
        return False
    parent = process.ppid()
    if parent == owner:
        return True
    if owner == group == os.getpgid(process.pid) and os.getpgid(parent) != group:
        return True  # an orphan in a group that the owner leads
    if mark.name in process.environ():
        return True
    return any(file.path == str(mark) for file in process.open_files())


def _is_alive(process: psutil.Process) -> bool:
    with suppress(*_GONE):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _ends_itself(process: psutil.Process) -> bool:
    """Python's tracker of shared memory cleans up after the others."""
    with suppress(*_GONE):
        return "resource_tracker import main" in " ".join(process.cmdline())
    return False


def _find(mark: Path, owner: int, group: int) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with suppress(*_GONE):
            if process not in found and _is_marked(process, mark, owner, group):
                found |= {process, *process.children(recursive=True)}
    return {process for process in found if not _ends_itself(process)}


def _end(processes: set[psutil.Process]) -> None:
    for process in processes:
        with suppress(*_GONE):
            process.terminate()
    deadline = time.monotonic() + _GRACE
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in processes:
        with suppress(*_GONE):
            process.kill()


def main(mark: Path, owner: int, group: int) -> None:
    for _ in range(_ROUNDS):
        found = _find(mark, owner, group)
        if not found:
            break
        _end(found)
    mark.unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
