"""The commands that only read a study."""

import json
import sys
from pathlib import Path

from orchestrator.analysis.answer import answer, outside, results, why_none
from orchestrator.cli import display
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.overrides import overrides
from orchestrator.space.parameters import as_text
from orchestrator.storage.exchange.table import write_csv
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.sweep import Sweep, is_sweep, study_folders
from orchestrator.trial import Trial


def status(folder: Path) -> int:
    """Show how far a study or a sweep has come."""
    if is_sweep(folder):
        display.sweep_summary(folder)
    else:
        display.summary(Ledger.open(folder), changes=True)
    return 0


def best(folder: Path, as_json: bool, as_overrides: bool) -> int:
    """Print the best trial or, with several objectives, the front."""
    ledger = Ledger.open(folder)
    if not (front := ledger.front()):
        raise UserError(f"{folder}: {why_none(ledger)}")
    goal = ledger.goal
    for note in filter(None, (outside(ledger, t) for t in front[: None if goal.several else 1])):
        print(note, file=sys.stderr if as_json or as_overrides else sys.stdout)
    if as_json:
        print(json.dumps(answer(ledger)))
    elif as_overrides:
        if goal.several:
            raise UserError("with several objectives no one trial is best. --json has the front")
        metadata, params = ledger.store.metadata, json.loads(front[0].params_json)
        print("\n".join([*(metadata.fixed or ()), *overrides(params, metadata.written)]))
    else:
        for trial in front if goal.several else front[:1]:
            print(f"trial {trial.id}: {repr(trial.value) if goal.plain else results(goal, trial)}")
            _print_params(ledger, trial)
        if pick := display.recommendation(ledger):
            print(f"recommended: {pick}")
            if pick.trial.id != front[0].id:
                _print_params(ledger, pick.trial)
    return 0


def _print_params(ledger: Ledger, trial: Trial) -> None:
    for axis, value in trial.flat.items():
        print(f"  {axis} = {as_text(value)}")


def export(folder: Path) -> int:
    """Print every trial as CSV."""
    sweep = Sweep(folder) if is_sweep(folder) else None
    write_csv(list(map(Ledger.open, study_folders(folder))), sys.stdout, sweep)
    return 0


def report(folder: Path) -> int:
    """Write DIR/report.html, for a study or a sweep."""
    from orchestrator.analysis.report.html import render

    page = render(folder)
    (file := folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    print(file)
    return 0
