"""What the race has saved, and why a trial lacks a workload."""

from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.parts import workloads_of
from orchestrator.trial import Chooser, Owner, Status, Trial


class Runs:
    """Counts the search's runs of workloads. It takes the trials in the order of their ends."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.made = 0
        self.saved = 0
        self.losers: set[int] = set()  # the trials that the race has stopped
        self._todays = workloads_of(snapshot.goal).places.keys()
        self._seen: set[str] = set()  # no trial was spared a workload that was added after it

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Runs":
        runs = cls(snapshot)
        for row in snapshot.history.order:
            runs.add(snapshot.trials[row])
        return runs

    def add(self, trial: Trial) -> None:
        self._seen |= self._todays & trial.parts.keys()
        if trial.check or trial.owner == Owner.ADD:
            return
        self.made += sum(part.copied_from is None for part in trial.parts.values())
        if trial.status == Status.STOPPED and trial.chosen_by == Chooser.OPTIMIZER:
            spared = len(self._seen - trial.parts.keys())
            self.saved += spared
            if spared:
                self.losers.add(trial.id)

    def __str__(self) -> str:
        made = f"{self.made:,} runs of workloads were made"
        if not self.losers:
            return f"{made}, and no trial has lost the race"
        trials = "trial" if len(self.losers) == 1 else "trials"
        return (
            f"{made}. Stopping the {len(self.losers)} {trials} that lost the race saved "
            f"{self.saved:,}, or {self.saved / (self.made + self.saved):.0%}"
        )

    def why_stopped(self, trial: Trial) -> str:
        """Like `lost the race after 2 of 5 workloads`."""
        count = f"{len(self._todays & trial.parts.keys())} of {len(self._todays)} workloads"
        return f"lost the race after {count}" if trial.id in self.losers else f"has run {count}"
