"""The summaries that the terminal shows."""

import json
import math
import shlex
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.checked import checked, stale_checks
from orchestrator.analysis.outlook import is_early, joined, more_trials, no_groups
from orchestrator.analysis.progress import Progress, state_of
from orchestrator.analysis.sweeps import sweep_table
from orchestrator.analysis.wording import (
    count_feasible,
    differing,
    limits,
    regret_of,
    results,
    savings,
    shown,
    tally,
)
from orchestrator.errors import printable
from orchestrator.execution.fingerprint import edited_files
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.optimizers.checks import Confirmation, Simplification
from orchestrator.space.parameters import as_text
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.store import EDIT, Store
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


def simplification(ledger: Ledger, result: Simplification) -> None:
    _line("Simplified", str(result))
    for axis, value in result.changes.items():
        lost = result.contributions.get(axis)
        _line(
            "",
            f"{axis}={shown(ledger, axis, value)}"
            + ("" if lost is None else f": without it, {lost:.4g} is lost"),
        )


def _front(ledger: Ledger, front: list[Trial], progress: Progress) -> None:
    grown = progress.front
    volume = f"hypervolume {grown.hypervolume:.6g} up to {grown.describe_reference()}"
    _line("Front", f"{len(front)} trials, with {volume}")
    spread = front[:: math.ceil(len(front) / _SHOWN)]
    for trial in spread:
        _line("", f"trial {trial.id}: {results(ledger.goal, trial)}")
    if len(spread) < len(front):
        _line("", f"`addbo best` has the other {len(front) - len(spread)}")


def _winner(ledger: Ledger, best: Trial) -> None:
    goal, regret = ledger.goal, regret_of(ledger, best)
    known = "" if regret is None else f", simple regret {regret:.4g}"
    if regret is not None and regret < -1e-9 * max(abs(best.value or 0), 1):
        known = ", which is better than task.optimum"
    value = f"{best.value:.6g}" if goal.plain else results(goal, best)
    _line("Best", f"{value} (trial {best.id}{known})")
    changed, alike = differing(ledger, best)
    listed = _abridged([f"{k}={shown(ledger, k, v)}" for k, v in changed.items()], " ")
    _line("Params", f"{listed or 'no change'}; {len(alike)} unchanged" if alike else listed)


def _checks(ledger: Ledger) -> None:
    if confirmed := checked(ledger, "confirm"):
        confirmation(confirmed)
    if simplified := checked(ledger, "simplify"):
        simplification(ledger, simplified)
    if note := stale_checks(ledger):
        _line("", note)


def _result(ledger: Ledger, progress: Progress) -> None:
    goal, answer = ledger.goal, Answer.of(ledger)
    if goal.limits:
        _line("Feasible", f"{count_feasible(ledger)} with {' and '.join(limits(ledger))}")
    if not answer.trials:
        _line("Front" if goal.several else "Best", f"none: {answer.reason}")
    else:
        if goal.several:
            _front(ledger, answer.trials, progress)
        else:
            _winner(ledger, answer.trials[0])
        _line("Why", answer.reason)
    for note in answer.notes:
        _line("", note)
    if ledger.wants_recheck():
        _line("Recheck", "the next trials rerun the leaders of earlier or imported results")
    _checks(ledger)
    for sentence in islice(pressed(ledger), 5):
        _line("Bound", sentence)


def _structure(ledger: Ledger) -> None:
    if "groups" not in ledger.identity.optimizer and len(ledger.state().partition) == 1:
        return  # it has no use for groups
    if groups := sorted(joined(ledger), key=len, reverse=True):
        _line("Partition", _abridged([f"({_abridged(group, ', ')})" for group in groups], " "))
    else:
        _line("Partition", no_groups(ledger))
    shares = (trial.notes.get("additive_share") for trial in reversed(ledger.trials()))
    if (
        share := next((own for own in shares if own is not None), None)
    ) is not None and not is_early(ledger):
        verdict = "" if share >= 0.5 else ": mostly not additive"
        _line(
            "Additive",
            f"by the model, sums explain {share:.0%} of the variation near the best{verdict}",
        )


def unmeasured_edit(ledger: Ledger) -> str | None:
    """Says so if a file of the objective was edited after the last run."""
    metadata, parts = ledger.store.metadata, ledger.store.versions().current.parts
    root = (metadata.config or {}).get("task", {}).get("root")
    if not (root and parts):
        return None
    edited = [name for name in edited_files(parts, Path(root)) if name not in metadata.generated]
    if not edited:
        return None
    return (
        f"{_abridged(edited, ', ')} changed after these results. Run the study again to retest them"
    )


def summary(ledger: Ledger, *, changes: bool = False) -> None:
    _line("Study", str(ledger.store.folder))
    state, ended = state_of(ledger), ledger.store.metadata.ended
    detail = _ADVICE.get(state, f": {ended.reason.splitlines()[0]}" if ended else "")
    if ledger.store.metadata.fixed is not None and state in ("interrupted", "open"):
        state, detail = "interrupted", ": repeat the app's command, with the same hydra.sweeper.out"
    elif not ledger.store.metadata.config and state == "interrupted":
        detail = ": `Study.optimize` continues it"
    _line("State", state + detail)
    _line("Trials", tally(ledger))
    if label := ledger.store.versions().current.label:
        _line("Version", label)
    if queue := ledger.store.metadata.queue:
        _line("Queue", f"{len(queue)} trials come next")
    if check := ledger.open_check():
        advice = "" if state == "running" else ": repeat it, or resume the study"
        _line("Check", f"{check['kind']} has not ended{advice}")
    if saved := savings(ledger):
        _line("Steps", saved)
    _result(ledger, progress := Progress(ledger).update())
    if edit := unmeasured_edit(ledger):
        _line("Edited", edit)
    if outlook := more_trials(progress):
        _line("Outlook", ": ".join(outlook).replace("More", "more", 1))
    _structure(ledger)
    for moment, key, old, new in ledger.store.changes() if changes else ():
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
        what = json.loads(new) if key == EDIT else f"{key}: {old} -> {new}"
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
