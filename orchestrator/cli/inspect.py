"""The commands that only read a study."""

import json
import sys
from pathlib import Path

from orchestrator.cli import display
from orchestrator.errors import UserError
from orchestrator.exchange.table import write_csv
from orchestrator.ledger import Ledger, is_running
from orchestrator.objective.command import as_text


def status(folder: Path) -> int:
    """Show how far a study has come."""
    display.summary(Ledger.open(folder), running=is_running(folder), changes=True)
    return 0


def best(folder: Path, as_json: bool) -> int:
    """Print the best trial."""
    ledger = Ledger.open(folder)
    if (trial := ledger.best()) is None:
        raise UserError(f"no trial in {folder} has succeeded yet")
    params = json.loads(trial.params_json)
    if as_json:
        print(json.dumps({"id": trial.id, "value": trial.value, "params": params}))
    else:
        print(f"trial {trial.id}: {trial.value!r}")
        for axis, value in ledger.space.flatten(params).items():
            print(f"  {axis} = {as_text(value)}")
    return 0


def export(folder: Path) -> int:
    """Print every trial as CSV."""
    write_csv([Ledger.open(folder)], sys.stdout)
    return 0
