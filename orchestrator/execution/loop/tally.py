"""Counts a run's failures, and says when there is no sense in going on."""

from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.parameters import Choice
from orchestrator.trial import Status, Trial

_PATIENCE = 10  # failures, with no success, before giving up
_STREAK = 50  # failures in a row, after a success, before giving up
_MOST_DIVERGED = 20  # curves that turn to NaN, with no success, before giving up
_MOST_UNPRICED = 3  # results in a row without a cost, before giving up on a budget of that
_BASELINE_TRIES = 3  # of the defaults, where a limit is relative to them


class Tally:
    def __init__(self, *, succeeded: bool) -> None:
        self.succeeded = succeeded  # whether any trial has, in this run or an earlier one
        self.failures: list[Trial] = []  # of this run
        self.streak = 0  # of failures
        self.diverged = 0  # trials that were stopped because their curve turned to NaN
        self.unpriced = 0  # results in a row that lack a valid cost

    def count(self, trial: Trial, *, has_diverged: bool) -> None:
        """Takes in a trial that has ended."""
        if trial.status == Status.FAILED:
            self.failures.append(trial)
            self.streak += 1
        else:
            self.streak = 0
        if trial.status == Status.DONE:
            self.succeeded = True
        if has_diverged:
            self.diverged += 1

    def take_back(self, trials: list[Trial]) -> None:
        """Forgets failures that were an outage's."""
        ids = {trial.id for trial in trials}
        self.failures = [trial for trial in self.failures if trial.id not in ids]
        self.streak = 0

    @property
    def has_stopped_working(self) -> bool:
        return self.streak >= _STREAK

    @property
    def is_healthy(self) -> bool:
        """Whether there are too few failures for `is_hopeless`. It needs no snapshot."""
        if self.succeeded:
            return not self.has_stopped_working
        return len(self.failures) < _PATIENCE

    @property
    def only_diverges(self) -> bool:
        return self.diverged >= _MOST_DIVERGED and not self.succeeded

    @property
    def lacks_costs(self) -> bool:
        return self.unpriced >= _MOST_UNPRICED

    def baseline_failures(self, snapshot: Snapshot) -> list[Trial]:
        return list(filter(snapshot.problem.is_baseline, self.failures))

    def lacks_baseline(self, snapshot: Snapshot) -> bool:
        """Whether a limit needs the result of the defaults, and they keep failing."""
        if not snapshot.goal.relative or snapshot.baseline:
            return False
        return len(self.baseline_failures(snapshot)) >= _BASELINE_TRIES

    def is_hopeless(self, snapshot: Snapshot) -> bool:
        """Whether it has stopped working, or never has and no untried option could change that."""
        if self.is_healthy:
            return False
        return self.succeeded or not self._has_untried_option(snapshot)

    def _has_untried_option(self, snapshot: Snapshot) -> bool:
        counted = [trial for trial in snapshot.trials if not trial.outdated]
        tried = [trial.flat for trial in counted if trial.status != Status.PENDING]
        for axis, parameter in snapshot.space.axes.items():
            if not isinstance(parameter, Choice):
                continue
            seen = {repr(flat[axis]) for flat in tried if axis in flat}
            may_be_unreachable = len(self.failures) >= _PATIENCE * len(parameter.options)
            if len(seen) < len(parameter.options) and not may_be_unreachable:
                return True
        return False
