"""The front as it grows, trial by trial, and its hypervolume."""

from collections.abc import Sequence

import numpy as np

from orchestrator.problem.goal import Goal
from orchestrator.problem.scores import hypervolume, unbeaten
from orchestrator.trial import Trial


class Front:
    """Every volume that it gives, past or present, is measured up to its one `reference`."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.losses = np.empty((0, len(goal.objectives)))
        self.entrants = self.losses  # all that were ever on the front, in the order of their entry
        self.reference = goal.worst  # in losses too
        self.volumes = [0.0]  # item i is the front's after i entrants

    @property
    def hypervolume(self) -> float:
        return self.volumes[-1]

    def add(self, trial: Trial) -> None:
        """Takes a feasible trial."""
        point = np.array(self.goal.losses(trial)[: len(self.goal.objectives)])
        losses = np.vstack([self.losses, point])
        kept = unbeaten(losses)
        has_entered = kept[-1]
        if has_entered:
            self.losses = losses[kept]
            self.entrants = np.vstack([self.entrants, point])

    def measure(self, reference: np.ndarray) -> None:
        """Brings `volumes` up to date. Another reference replaces them all."""
        if not np.array_equal(reference, self.reference):
            self.reference = reference
            self.volumes = [0.0]
        for count in range(len(self.volumes), len(self.entrants) + 1):
            self.volumes.append(hypervolume(self.entrants[:count], reference))

    def describe_reference(self) -> str:
        pairs = zip(self.goal.objectives, self.reference, strict=True)
        return ", ".join(f"{aim.name}={aim.value(loss):.6g}" for aim, loss in pairs)


def reference_beyond(fronts: Sequence[Front]) -> np.ndarray:
    """Gives fronts of one goal a reference: each objective's `worst`, or else past all entrants.

    A trial that was beaten when it came does not move it. The margin is the entrants' whole range,
    so that a front which spreads after the point is fixed still counts.
    """
    worst = fronts[0].goal.worst
    entrants = np.vstack([front.entrants for front in fronts])
    if not len(entrants):
        return worst
    greatest = entrants.max(axis=0)
    margin = np.ptp(entrants, axis=0)
    margin = np.where(margin > 0, margin, np.abs(greatest))
    margin = np.where(margin > 0, margin, 1.0)
    return np.where(np.isfinite(worst), worst, greatest + margin)
