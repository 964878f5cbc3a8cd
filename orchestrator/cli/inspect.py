"""The commands that only read a study."""

import json
import sys
from pathlib import Path

from orchestrator.cli import display
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.overrides import override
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
    """Print the best trial."""
    ledger = Ledger.open(folder)
    if (trial := ledger.best()) is None:
        raise UserError(f"no trial in {folder} has succeeded yet")
    params = json.loads(trial.params_json)
    if as_json:
        print(json.dumps({"id": trial.id, "value": trial.value, "params": params}))
    elif as_overrides:
        print("\n".join(override(name, value) for name, value in params.items()))
    else:
        print(f"trial {trial.id}: {trial.value!r}")
        _print_params(ledger, trial)
        if pick := display.recommendation(ledger):
            print(f"recommended: {display.describe_pick(*pick)}")
            if pick[0].id != trial.id:
                _print_params(ledger, pick[0])
    return 0


def _print_params(ledger: Ledger, trial: Trial) -> None:
    for axis, value in ledger.space.flatten(json.loads(trial.params_json)).items():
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
