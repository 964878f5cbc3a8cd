"""The subsets of a study's trials that several summaries and figures are about."""

from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Status, Trial


def todays_results(snapshot: Snapshot) -> list[Trial]:
    """Lists the trials that have measured today's objective to its end."""
    return [
        trial for trial in snapshot.trials if trial.status == Status.DONE and not trial.outdated
    ]


def count_feasible(snapshot: Snapshot) -> int:
    """Reruns by `confirm` and `simplify` do not count."""
    return sum(1 for trial in snapshot.trials if trial.feasible and not trial.check)
