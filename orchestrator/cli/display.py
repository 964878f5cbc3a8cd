"""The summaries that the terminal shows."""

import math
import shlex
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.changes import differing
from orchestrator.analysis.checked import checked, stale_checks
from orchestrator.analysis.outlook import is_early, joined, more_trials, no_groups
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.regret import regret_of
from orchestrator.analysis.selections import count_feasible
from orchestrator.analysis.state import state_of
from orchestrator.analysis.sweeps import sweep_table
from orchestrator.analysis.wording import limits, results, savings, shown, tally
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.checks.simplify import Simplification
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import printable
from orchestrator.execution.definition.fingerprint import edited_files
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.space.parameters import as_text
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep
from orchestrator.trial import Trial

_ADVICE = {
    "running": "",
    "waiting": " for its turn in the sweep",
    "interrupted": ": `addbo resume` continues it",
    "open": ": `addbo ask` and `addbo tell` add trials",
}
_SHOWN = 12  # parameters or groups in a summary


def _line(label: str, text: str) -> None:
    print(printable(f"{label:11}{text}"))


def _abridged(items: Sequence[str], separator: str) -> str:
    more = [f"... {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return separator.join([*items[:_SHOWN], *more])


def _short(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else as_text(value)


def confirmation(result: Confirmation) -> None:
    label = "Confirmed" if result.confirmed else "Refuted" if result.refuted else "Unclear"
    _line(label, str(result))


def simplification(snapshot: Snapshot, result: Simplification) -> None:
    _line("Simplified", str(result))
    for axis, value in result.changes.items():
        lost = result.contributions.get(axis)
        _line(
            "",
            f"{axis}={shown(snapshot, axis, value)}"
            + ("" if lost is None else f": without it, {lost:.4g} is lost"),
        )


def _front(snapshot: Snapshot, front: list[Trial], progress: Progress) -> None:
    grown = progress.front
    volume = f"hypervolume {grown.hypervolume:.6g} up to {grown.describe_reference()}"
    _line("Front", f"{len(front)} trials, with {volume}")
    spread = front[:: math.ceil(len(front) / _SHOWN)]
    for trial in spread:
        _line("", f"trial {trial.id}: {results(snapshot.goal, trial)}")
    if len(spread) < len(front):
        _line("", f"`addbo best` has the other {len(front) - len(spread)}")


def _winner(snapshot: Snapshot, best: Trial) -> None:
    goal, regret = snapshot.goal, regret_of(snapshot, best)
    known = "" if regret is None else f", simple regret {regret:.4g}"
    if regret is not None and regret < -1e-9 * max(abs(best.value or 0), 1):
        known = ", which is better than task.optimum"
    value = f"{best.value:.6g}" if goal.plain else results(goal, best)
    _line("Best", f"{value} (trial {best.id}{known})")
    changed, alike = differing(snapshot, best)
    listed = _abridged([f"{k}={shown(snapshot, k, v)}" for k, v in changed.items()], " ")
    _line("Params", f"{listed or 'no change'}; {len(alike)} unchanged" if alike else listed)


def _checks(snapshot: Snapshot) -> None:
    if confirmed := checked(snapshot, Kind.CONFIRM):
        confirmation(confirmed)
    if simplified := checked(snapshot, Kind.SIMPLIFY):
        simplification(snapshot, simplified)
    if note := stale_checks(snapshot):
        _line("", note)


def _result(snapshot: Snapshot, progress: Progress) -> None:
    goal, answer = snapshot.goal, Answer.of(snapshot)
    if goal.limits:
        _line("Feasible", f"{count_feasible(snapshot)} with {' and '.join(limits(snapshot))}")
    if not answer.trials:
        _line("Front" if goal.several else "Best", f"none: {answer.reason}")
    else:
        if goal.several:
            _front(snapshot, answer.trials, progress)
        else:
            _winner(snapshot, answer.trials[0])
        _line("Why", answer.reason)
    for note in answer.notes:
        _line("", note)
    if snapshot.wants_recheck:
        _line("Recheck", "the next trials rerun the leaders of earlier or imported results")
    _checks(snapshot)
    for sentence in islice(pressed(snapshot), 5):
        _line("Bound", sentence)


def _structure(snapshot: Snapshot) -> None:
    if "groups" not in snapshot.identity.optimizer and len(snapshot.state.partition) == 1:
        return  # it has no use for groups
    if groups := sorted(joined(snapshot), key=len, reverse=True):
        _line("Partition", _abridged([f"({_abridged(group, ', ')})" for group in groups], " "))
    else:
        _line("Partition", no_groups(snapshot))
    shares = (trial.notes.get("additive_share") for trial in reversed(snapshot.trials))
    if (
        share := next((own for own in shares if own is not None), None)
    ) is not None and not is_early(snapshot):
        verdict = "" if share >= 0.5 else ": mostly not additive"
        _line(
            "Additive",
            f"by the model, sums explain {share:.0%} of the variation near the best{verdict}",
        )


def unmeasured_edit(snapshot: Snapshot) -> str | None:
    """Says so if a file of the objective was edited after the last run."""
    metadata, parts = snapshot.metadata, snapshot.versions.current.parts
    root = (metadata.config or {}).get("task", {}).get("root")
    if not (root and parts):
        return None
    edited = [name for name in edited_files(parts, Path(root)) if name not in metadata.generated]
    if not edited:
        return None
    return (
        f"{_abridged(edited, ', ')} changed after these results. Run the study again to retest them"
    )


def summary(snapshot: Snapshot, *, changes: bool = False) -> None:
    _line("Study", str(snapshot.folder))
    state, ended = state_of(snapshot), snapshot.metadata.ended
    detail = _ADVICE.get(state, f": {ended.reason.splitlines()[0]}" if ended else "")
    if snapshot.metadata.fixed is not None and state in ("interrupted", "open"):
        state, detail = "interrupted", ": repeat the app's command, with the same hydra.sweeper.out"
    elif not snapshot.metadata.config and state == "interrupted":
        detail = ": `Study.optimize` continues it"
    _line("State", state + detail)
    _line("Trials", tally(snapshot))
    if label := snapshot.versions.current.label:
        _line("Version", label)
    if queue := snapshot.metadata.queue:
        _line("Queue", f"{len(queue)} trials come next")
    if check := snapshot.checks.open():
        advice = "" if state == "running" else ": repeat it, or resume the study"
        _line("Check", f"{check.kind} has not ended{advice}")
    if saved := savings(snapshot):
        _line("Steps", saved)
    _result(snapshot, progress := Progress(snapshot))
    if edit := unmeasured_edit(snapshot):
        _line("Edited", edit)
    if outlook := more_trials(progress):
        _line("Outlook", f"{outlook.prospect}: {outlook.why}")
    _structure(snapshot)
    for change in snapshot.changes if changes else ():
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(change.at))
        what = change.sentence or f"{change.key}: {change.old} -> {change.new}"
        _line("Changed", f"{when}  {what}")


def sweep_summary(folder: Path) -> None:
    _line("Sweep", str(folder))
    rows = sweep_table(Sweep(folder))
    columns = [*dict.fromkeys(key for row in rows for key in row if key != "study"), "study"]
    table = [columns, *([_short(row.get(key, ""))[:100] for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("  ".join(map(str.ljust, cells, widths)).rstrip())


def where_in_mlflow(folder: Path, study: Path, link: str | None) -> None:
    quoted, uri = shlex.quote(str(folder)), destination(Store(study)).uri
    if link is None:
        _line("MLflow", f"not up to date: run `addbo sync {quoted}`")
    elif uri.startswith("http"):
        _line("MLflow", uri.rstrip("/") + link)
    else:
        _line("MLflow", f"run `addbo ui {quoted}`, then open http://127.0.0.1:5000{link}")
