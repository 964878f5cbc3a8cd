"""The summaries that the terminal shows."""

import json
import shlex
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.analysis.answer import (
    checked,
    count_feasible,
    differing,
    front_outside,
    limits,
    results,
    savings,
    shown,
    stale_checks,
    standing,
    tally,
    why_none,
)
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.outlook import is_early, joined, more_trials, no_groups
from orchestrator.analysis.progress import Progress, state_of, sweep_table
from orchestrator.errors import printable
from orchestrator.integrations.mlflow.follower import without_password
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.optimizers.checks import Confirmation, Simplification
from orchestrator.space.parameters import as_text
from orchestrator.storage.continuing import EDIT
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep

if TYPE_CHECKING:
    from orchestrator.analysis.pick import Pick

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


def recommendation(ledger: Ledger, *, always: bool = False) -> "Pick | None":
    """The model is slow to load, so it is asked only if `auto` has seen noise."""
    found, best = standing(ledger), ledger.best()
    always = always or bool(found and best and found.trial != best.id)
    if not (always or (ledger.state().noisy and not is_early(ledger))) or ledger.goal.several:
        return None
    from orchestrator.analysis.insight import Insight
    from orchestrator.analysis.pick import Pick

    return Pick.of(ledger, Insight.each(ledger))


def confirmation(result: Confirmation) -> None:
    _line("Confirmed", str(result))


def simplification(ledger: Ledger, result: Simplification) -> None:
    _line("Simplified", str(result))
    for axis, value in result.changes.items():
        lost = result.contributions.get(axis)
        _line(
            "",
            f"{axis}={shown(ledger, axis, value)}"
            + ("" if lost is None else f": without it, {lost:.4g} is lost"),
        )


def _result(ledger: Ledger, progress: Progress) -> None:
    goal, front = ledger.goal, ledger.front()
    if goal.limits:
        _line("Feasible", f"{count_feasible(ledger)} with {' and '.join(limits(ledger))}")
    if not front:
        if goal.limits:
            _line("Front" if goal.several else "Best", why_none(ledger))
    elif goal.several:
        grown = progress.front
        volume = f"hypervolume {grown.hypervolume:.6g} up to {grown.describe_reference()}"
        _line("Front", f"{len(front)} trials, with {volume}")
        spread = front[:: -(-len(front) // _SHOWN)]
        for trial in spread:
            _line("", f"trial {trial.id}: {results(goal, trial)}")
        if len(spread) < len(front):
            _line("", f"`addbo best` has the other {len(front) - len(spread)}")
    else:
        best, regret = front[0], progress.rows[-1].get("simple_regret")
        known = "" if regret is None else f", simple regret {regret:.4g}"
        if regret is not None and regret < -1e-9 * max(abs(best.value or 0), 1):
            known = ", which is better than task.optimum"
        value = f"{best.value:.6g}" if goal.plain else results(goal, best)
        _line("Best", f"{value} (trial {best.id}{known})")
        changed, alike = differing(ledger, best)
        listed = _abridged([f"{k}={shown(ledger, k, v)}" for k, v in changed.items()], " ")
        _line(
            "Params",
            f"{listed or 'no change'}; {len(alike)} unchanged" if alike else listed,
        )
        if confirmed := checked(ledger, "confirm"):
            confirmation(confirmed)
        if simplified := checked(ledger, "simplify"):
            simplification(ledger, simplified)
        if note := stale_checks(ledger):
            _line("", note)
        if pick := recommendation(ledger):
            _line("Recommend", str(pick))
        for sentence in islice(pressed(ledger), 5):
            _line("Bound", sentence)
    if note := front_outside(ledger):
        _line("Outside", note)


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
    if queue := ledger.store.metadata.queue:
        _line("Queue", f"{len(queue)} trials come next")
    if check := ledger.open_check():
        advice = "" if state == "running" else ": repeat it, or resume the study"
        _line("Check", f"{check['kind']} has not ended{advice}")
    if saved := savings(ledger):
        _line("Steps", saved)
    _result(ledger, progress := Progress(ledger).update())
    if outlook := more_trials(progress):
        _line("Outlook", ": ".join(outlook).replace("More", "more", 1))
    _structure(ledger)
    for moment, key, old, new in ledger.store.changes() if changes else ():
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
        what = json.loads(new) if key == EDIT else f"{key}: {old} -> {new}"
        _line("Changed", without_password(f"{when}  {what}"))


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
        _line("MLflow", without_password(uri).rstrip("/") + link)
    else:
        _line("MLflow", f"run `addbo ui {quoted}`, then open http://127.0.0.1:5000{link}")
