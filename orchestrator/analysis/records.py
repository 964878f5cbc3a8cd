"""Trials, answers and checks as JSON, for `--json` and for MLflow."""

from dataclasses import asdict
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.workloads.findings import gains_record
from orchestrator.analysis.workloads.gains import Comparison
from orchestrator.engine.checks.results import Result
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Trial


def trial_record(comparison: Comparison, trial: Trial) -> dict[str, Any]:
    """Has only the keys that say something about this trial."""
    snapshot = comparison.snapshot
    goal = snapshot.goal
    record: dict[str, Any] = {"id": trial.id}
    if not goal.several:
        record["value"] = trial.value
    if len(trial.metrics) > 1 or not goal.plain:
        record["metrics"] = trial.metrics
    if trial.attributes:
        record["attributes"] = trial.attributes
    if gains := comparison.gains(trial):
        record["workloads"] = gains_record(gains, several=goal.several)
    if reasons := snapshot.problem.outside(trial):
        record["outside"] = reasons
    record["params"] = snapshot.spelling.as_ran(trial.plain)
    return record


def answer_record(snapshot: Snapshot, answer: Answer) -> Any:
    """Gives the winner's record with the reason or, with several objectives, a list of them."""
    why = {"basis": answer.basis.value, "reason": answer.reason}
    comparison = Comparison(snapshot)
    records = [trial_record(comparison, trial) | why for trial in answer.trials]
    return records if snapshot.goal.several else records[0]


def check_record(snapshot: Snapshot, result: Result) -> dict[str, Any]:
    """Gives the result of `confirm` or `simplify`."""
    record = asdict(result)
    if not snapshot.goal.several:
        del record["objectives"]
    if not snapshot.workloads:
        del record["workloads"]
    for key in ("params", "changes"):
        if key in record:
            record[key] = snapshot.spelling.as_ran(record[key])
    return record
