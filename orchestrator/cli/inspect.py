"""The commands that only read a study."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.changes import differing
from orchestrator.analysis.checked import checked, stale_checks
from orchestrator.analysis.records import answer_record
from orchestrator.analysis.records import trial_record as record
from orchestrator.analysis.state import state_of
from orchestrator.analysis.wording import results
from orchestrator.cli import display, shipping
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.engine import Engine, snapshot_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError, printable, whole
from orchestrator.exchange.export import write_csv
from orchestrator.integrations.hydra.overrides import replayed
from orchestrator.space.options import strict_json
from orchestrator.space.parameters import with_unit
from orchestrator.storage.locks import is_running
from orchestrator.storage.sweep import Sweep, is_sweep, study_folders
from orchestrator.trial import Status, Trial

_HEAD = 2_000  # characters at the start of a report, which hold its title
_LINKED = 10  # studies of a sweep that get reports of their own, for each takes seconds


def status(folder: Path) -> int:
    """Show how far a study or a sweep has come."""
    if is_sweep(folder):
        display.sweep_summary(folder)
    else:
        display.summary(snapshot_of(folder), changes=True)
    return 0


def _simplified(snapshot: Snapshot) -> Trial:
    if not (found := checked(snapshot, Kind.SIMPLIFY)):
        raise UserError("there is no such result yet: run `addbo simplify`")
    if note := stale_checks(snapshot):
        print(note, file=sys.stderr)
    alike = (t for t in reversed(snapshot.trials) if t.check and t.plain == found.params)
    return replace(next(alike), value=found.value)


def _observed(snapshot: Snapshot) -> Trial:
    if snapshot.goal.several:
        raise UserError("--observed needs a single objective")
    if not (trial := snapshot.ranking.observed()):
        raise UserError(f"{snapshot.folder}: {Answer.of(snapshot).reason}")
    return trial


def _asked_for(
    snapshot: Snapshot, observed: bool, simplified: bool, trial: int | None
) -> Trial | None:
    """None if the answer is wanted."""
    if trial is not None:
        return snapshot.trials[whole("--trial", trial, 0, len(snapshot.trials) - 1)]
    if simplified:
        return _simplified(snapshot)
    return _observed(snapshot) if observed else None


def _remarks(snapshot: Snapshot, trial: Trial) -> list[str]:
    """What speaks against a trial that was asked for by name."""
    remarks = []
    if trial.outdated:
        remarks.append(f"trial {trial.id} measured another objective")
    if reasons := snapshot.problem.outside(trial):
        remarks.append(f"trial {trial.id} lies outside today's space ({'; '.join(reasons[:3])})")
    return remarks


def best(
    folder: Path, as_json: bool, as_overrides: bool, command: bool, files: Path | None, **which: Any
) -> int:
    """Print the trial to ship or, with several objectives, the front."""
    snapshot = snapshot_of(folder)
    if chosen := _asked_for(snapshot, which["observed"], which["simplified"], which["trial"]):
        trials, as_record, remarks = [chosen], record(snapshot, chosen), _remarks(snapshot, chosen)
    else:
        answer = Answer.of(snapshot)
        if not answer.trials:
            raise UserError("\n  ".join([f"{snapshot.folder}: {answer.reason}", *answer.notes]))
        if snapshot.goal.several and (as_overrides or command or files):
            raise UserError("with several objectives no one trial is best. Choose with --trial ID")
        trials, as_record = answer.trials, answer_record(snapshot, answer)
        remarks = [f"why: {answer.reason}", *answer.notes]
        remarks += filter(None, [display.unmeasured_edit(snapshot)])

    study = folder.expanduser().absolute()
    call = shipping.stored_call(study, trials[0], files) if command or files else None
    if call and files:
        shipping.write_files(study, call, files)
    if command:
        print(call)
    elif as_json:
        print(strict_json(as_record))
    elif as_overrides:
        print("\n".join(replayed(trials[0], snapshot.metadata)))
    else:
        for trial in trials:
            _print_trial(snapshot, trial)
    for remark in remarks:
        is_for_programs = command or as_json or as_overrides
        print(printable(remark), file=sys.stderr if is_for_programs else sys.stdout)
    return 0


def _print_trial(snapshot: Snapshot, trial: Trial) -> None:
    goal, (changed, alike) = snapshot.goal, differing(snapshot, trial)
    mean = f" (the mean of {len(trial.repeats)})" * bool(trial.repeats)
    print(f"trial {trial.id}: {repr(trial.value) if goal.plain else results(goal, trial)}{mean}")
    axes, defaults = snapshot.space.axes, snapshot.space.defaults

    def text(axis: str, value: Any) -> str:
        return snapshot.spelling.text(axis, value) or with_unit(axes.get(axis), value)

    for axis, value in changed.items():
        was = f"  (default {text(axis, defaults[axis])})" if axis in defaults else ""
        print(printable(f"  {axis} = {text(axis, value)}{was}"))
    if alike:
        print(f"  and {len(alike)} unchanged from the defaults")
    if others := [
        f"{name}={value:.6g}"
        for name, value in trial.metrics.items()
        if name not in goal.outcomes and len(trial.metrics) > 1
    ]:
        print(printable(f"  metrics: {' '.join(others)}"))


def importance(folder: Path) -> int:
    """Rank the parameters whose effect can be told from noise."""
    from orchestrator.analysis.insight import Insight

    if not (insights := Insight.each(snapshot := snapshot_of(folder))):
        raise UserError("importance needs three results, not all the same")
    for outcome, insight in insights.items():
        if len(insights) > 1:
            print(printable(f"{outcome}:"))
        for name, share in (ranked := insight.ranked()).items():
            print(printable(f"{share:6.1%}  {name}"))
        if rest := len(snapshot.space.names) - len(ranked):
            guesses = ", ".join(f"{name} {share:.1%}" for name, share in insight.doubtful().items())
            aside = printable(f"; the model's guess is {guesses}") if guesses else ""
            print(f"{rest} parameters have no effect that can be told from noise yet{aside}")
    return 0


def export(folder: Path, raw: bool) -> int:
    """Print every trial as CSV."""
    sweep = Sweep(folder) if is_sweep(folder) else None
    write_csv(list(map(snapshot_of, study_folders(folder))), sys.stdout, sweep, raw=raw)
    return 0


def _is_our_report(file: Path) -> bool:
    with file.open(encoding="utf-8", errors="replace") as stream:
        return " · addbo</title>" in stream.read(_HEAD)


def _write_report(folder: Path, *, watched: bool = False) -> None:
    from orchestrator.analysis.report.html import render

    file = folder / "report.html"
    if file.exists() and not _is_our_report(file):
        raise UserError(f"addbo did not write {file}, and will not replace it. Move it away")
    if is_sweep(folder) and not watched and len(members := study_folders(folder)) <= _LINKED:
        for member in members:
            with suppress(UserError):
                _write_report(member)
    draft = folder / ".report.html.new"  # a browser must not find half a page
    draft.write_text(render(folder, watched=watched), encoding="utf-8", errors="replace")
    draft.replace(file)


def report(folder: Path, watch: bool) -> int:
    """Write DIR/report.html, for a study or a sweep."""

    def snapshots() -> list[Snapshot]:
        return [engine.snapshot() for engine in engines]

    def ended() -> list[int]:
        return [
            sum(t.status != Status.PENDING for t in snapshot.trials) for snapshot in snapshots()
        ]

    engines = list(map(Engine.open, study_folders(folder))) if watch else []
    shown = ended()
    _write_report(folder, watched=watch)
    print(folder / "report.html", flush=True)
    try:
        while watch and (is_running(folder) or "open" in map(state_of, snapshots())):
            time.sleep(1)
            if shown != (shown := ended()):
                began = time.monotonic()
                _write_report(folder, watched=True)
                time.sleep(time.monotonic() - began)  # the study needs the CPU more
    finally:
        if watch:
            _write_report(folder)
    return 0
