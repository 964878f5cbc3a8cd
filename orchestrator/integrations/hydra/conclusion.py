"""Gives the sweeper's answer: on the terminal, and in the file that Optuna's sweeper writes."""

import logging
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.wording import results
from orchestrator.engine.snapshot import Snapshot
from orchestrator.inputs.text import printable
from orchestrator.trial import Trial

_RESULTS = "optimization_results.yaml"
log = logging.getLogger("addbo")


def conclude(snapshot: Snapshot, sweep_dir: Path) -> None:
    answer = Answer.of(snapshot)
    found: dict[str, Any] = {}
    if not answer.trial:
        log.warning("%s", answer.reason)
    elif snapshot.goal.several:
        found = _show_front(snapshot, answer.trials)
    else:
        found = _show_best(snapshot, answer.trial)
    print(printable("\n".join([f"Why: {answer.reason}", *answer.notes])))
    if answer.trial or (sweep_dir / _RESULTS).exists():  # an old answer must not stay there
        _save(sweep_dir, {"name": "addbo", **found, "reason": answer.reason})
    print(f"Study: {snapshot.folder}")


def _show_best(snapshot: Snapshot, trial: Trial) -> dict[str, Any]:
    """Prints it, and returns its entries for the file."""
    params = snapshot.spelling.as_ran(trial.plain)
    print(f"Best value: {trial.value}\nBest parameters: {params}")
    return {"best_params": params, "best_value": trial.value}


def _show_front(snapshot: Snapshot, front: list[Trial]) -> dict[str, Any]:
    """Prints it, and returns its entries for the file."""
    solutions = []
    for trial in front:
        params = snapshot.spelling.as_ran(trial.plain)
        values = [trial.metrics[objective.name] for objective in snapshot.goal.objectives]
        print(f"{results(snapshot.goal, trial)}  Parameters: {params}")
        solutions.append({"params": params, "values": values})
    return {"solutions": solutions}


def _save(sweep_dir: Path, found: dict[str, Any]) -> None:
    """A file of that name that another sweeper, or a person, has written is left alone."""
    file = sweep_dir / _RESULTS
    if file.exists() and not file.read_bytes().startswith(b"name: addbo\n"):
        log.warning("addbo did not write %s, so the results go to addbo_%s", file, _RESULTS)
        file = sweep_dir / f"addbo_{_RESULTS}"
    sweep_dir.mkdir(parents=True, exist_ok=True)
    file.write_bytes(OmegaConf.to_yaml(found).encode())
