"""Gives a study the results of another study, or of a CSV file."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.problem.results import judge
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.exchange.csv_results import Row, read_rows
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Outcome, Trial

_LISTED = 20  # reasons for leaving a row out
log = logging.getLogger("addbo")


def _study_rows(source: Ledger, target: Ledger) -> Iterator[Row]:
    if extra := [axis for axis in source.space.names if axis not in target.space.axes]:
        log.warning("warm_start: ignoring its parameters %s", ", ".join(extra[:_LISTED]))
    ours, theirs = target.goal.objectives[0], source.goal.objectives[0]
    if theirs.direction != ours.direction and not source.goal.several:
        log.warning("warm_start: that study's direction is %s", theirs.direction)
    for trial in source.trials():
        flat = source.space.flatten(json.loads(trial.params_json))
        outcome: Outcome | str = Outcome(
            trial.value, trial.error, trial.metrics, attributes=trial.attributes
        )
        renamed = ours.metric not in (None, theirs.metric) and (trial.metrics or theirs.metric)
        if trial.status in ("pending", "stopped"):
            outcome = f"it is {trial.status}"
        elif renamed or (trial.error is None and (source.goal.several or not target.goal.plain)):
            value = {} if trial.value is None else {theirs.name: trial.value}
            outcome = judge(target.goal, trial.metrics | value)
            outcome = outcome if outcome.error is None else outcome.error
        yield f"trial {trial.id}", {k: flat[k] for k in flat if k in target.space.axes}, outcome


def warm_start(ledger: Ledger, source: Path) -> None:
    """Reads a study once, and a file again if it has changed. No result is added twice."""
    source = source.parent if source.name == FILE_NAME else source
    read = ledger.store.metadata.warm_starts
    version = source.stat().st_mtime_ns if source.is_file() else None
    if str(source) in read and version in (None, read[str(source)]):
        return
    results, left_out = [], []
    try:
        if not source.exists():
            raise UserError("there is no such file or folder")
        if source.is_dir():
            rows = _study_rows(Ledger.open(source), ledger)
        else:
            rows = read_rows(source, ledger.problem)
        for where, flat, outcome in rows:
            try:
                if isinstance(outcome, str):
                    raise UserError(outcome)
                results.append((ledger.space.validate(flat), outcome))
            except UserError as reason:
                left_out.append(f"\n  {where}: {reason}")
        reasons = "".join(left_out[:_LISTED]) + "\n  ..." * (len(left_out) > _LISTED)
        if not results:
            raise UserError(f"it holds no result that fits the space{reasons}")
    except UserError as error:
        raise UserError(f"warm_start {source}: {error}") from None
    if left_out:
        log.warning("warm_start: took %d and left out %d:%s", len(results), len(left_out), reasons)

    def result(of: Trial | Outcome) -> tuple[float | None, ...]:
        return of.value, *(() if ledger.goal.plain else map(of.metrics.get, ledger.goal.outcomes))

    held, new = Counter((trial.params_json, result(trial)) for trial in ledger.trials()), []
    for params, outcome in results:
        held[key := (json.dumps(params), result(outcome))] -= 1
        if held[key] < 0:
            new.append((params, outcome))
    changed = {json.dumps(params) for params, _ in new} if str(source) in read else set()
    for trial in (t for t in ledger.trials() if t.owner == "add" and t.params_json in changed):
        if held[trial.params_json, result(trial)] > 0:
            raise UserError(
                f"warm_start {source} now has another value for trial {trial.id}, and stored "
                "results never change. Export this study, correct that file, and start a new one"
            )
    ledger.add(new)
    ledger.store.update(warm_starts=read | {str(source): version})
