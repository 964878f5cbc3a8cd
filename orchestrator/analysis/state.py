"""Whether a study is running and, if not, why."""

from orchestrator.engine.snapshot import Snapshot
from orchestrator.storage.locks import is_running
from orchestrator.storage.sweep import is_sweep
from orchestrator.trial import Word


class StudyState(Word):
    RUNNING = "running"
    WAITING = "waiting"  # for its turn in a sweep that is running
    FINISHED = "finished"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    OPEN = "open"  # it names no objective, so its trials come by ask and tell
    UNREADABLE = "unreadable"  # a sweep lists it, but it cannot be opened


def state_of(snapshot: Snapshot) -> StudyState:
    folder = snapshot.folder
    if folder and is_running(folder):
        return StudyState.RUNNING
    if ending := snapshot.metadata.ended:
        return StudyState(ending.status)
    if folder and is_sweep(folder.parent) and is_running(folder.parent):
        return StudyState.WAITING
    return StudyState.INTERRUPTED if snapshot.metadata.origin.has_objective else StudyState.OPEN
