"""The command `report`."""

import time
from contextlib import suppress
from pathlib import Path

from orchestrator.analysis.state import StudyState, state_of
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.storage.locks import is_running
from orchestrator.storage.sweep import is_sweep, study_folders
from orchestrator.trial import Status

_FILE_NAME = "report.html"
_HEAD = 2_000  # characters at the start of a report, which hold its title
_MAX_LINKED = 10  # a larger sweep's studies get no reports of their own, since each takes seconds


def report(folder: Path, *, watch: bool) -> int:
    """Write DIR/report.html, for a study or a sweep."""
    if watch:
        _watch(folder)
    else:
        _write_final(folder)
        print(folder / _FILE_NAME, flush=True)
    return 0


def _watch(folder: Path) -> None:
    """Rewrites the page whenever a trial has ended, until no more can come."""
    engines = [Engine.open(study) for study in study_folders(folder)]
    shown = _count_ended(engines)
    _write(folder, watched=True)
    print(folder / _FILE_NAME, flush=True)
    try:
        while is_running(folder) or _is_any_open(engines):
            time.sleep(1)
            ended = _count_ended(engines)
            if ended != shown:
                shown = ended
                began = time.monotonic()
                _write(folder, watched=True)
                time.sleep(time.monotonic() - began)  # the study needs the CPU more
    finally:
        _write_final(folder)


def _count_ended(engines: list[Engine]) -> list[int]:
    return [
        sum(trial.status != Status.PENDING for trial in engine.snapshot().trials)
        for engine in engines
    ]


def _is_any_open(engines: list[Engine]) -> bool:
    return any(state_of(engine.snapshot()) is StudyState.OPEN for engine in engines)


def _write_final(folder: Path) -> None:
    """A small sweep's studies get their reports first, so that its page can link to them."""
    _check_replaceable(folder / _FILE_NAME)
    studies = study_folders(folder) if is_sweep(folder) else []
    if len(studies) <= _MAX_LINKED:
        for study in studies:
            with suppress(UserError):
                _write(study, watched=False)
    _write(folder, watched=False)


def _write(folder: Path, *, watched: bool) -> None:
    from orchestrator.analysis.report.html import render  # Matplotlib is slow to import

    file = folder / _FILE_NAME
    _check_replaceable(file)
    draft = folder / f".{_FILE_NAME}.new"  # a browser must not find half a page
    draft.write_text(render(folder, watched=watched), encoding="utf-8", errors="replace")
    draft.replace(file)


def _check_replaceable(file: Path) -> None:
    if not file.exists():
        return
    with file.open(encoding="utf-8", errors="replace") as stream:
        is_ours = " · addbo</title>" in stream.read(_HEAD)
    if not is_ours:
        raise UserError(f"addbo did not write {file}, and will not replace it. Move it away")
