"""The front as it grows, trial by trial, and its hypervolume."""

from collections.abc import Iterable

import numpy as np

from orchestrator.problem.goal import Goal
from orchestrator.problem.scores import hypervolume, unbeaten
from orchestrator.trial import Trial

_FIRST = 10  # feasible results that set the reference point; then only the front can move it out
_BEYOND = 0.1  # of their range, so that the worst of them counts for something


class Front:
    """Neither its reference point nor its hypervolume ever falls."""

    def __init__(self, goal: Goal, reference: np.ndarray | None = None) -> None:
        self.goal, self._given = goal, goal.worst if reference is None else reference
        self.losses = self._first = np.empty((0, len(goal.objectives)))
        self.reference, self.hypervolume = self._given, 0.0  # the former is in losses too
        self._found = np.full(len(goal.objectives), np.nan)

    def add(self, trial: Trial) -> None:
        """Takes a feasible trial."""
        own = np.array(self.goal.losses(trial)[: len(self.goal.objectives)])
        if early := len(self._first) < _FIRST:
            self._first = np.vstack([self._first, own])
        losses = np.vstack([self.losses, own])
        if (kept := unbeaten(losses))[-1] or early:
            self.losses = losses[kept]
            if early or (own >= self.reference).any():
                seen = np.vstack([self._first, self.losses])
                self._found = np.fmax(self._found, seen.max(0) + _BEYOND * np.ptp(seen, axis=0))
                self.reference = np.where(np.isfinite(self._given), self._given, self._found)
            self.hypervolume = hypervolume(self.losses, self.reference)

    def describe_reference(self) -> str:
        pairs = zip(self.goal.objectives, self.reference, strict=True)
        return ", ".join(f"{o.name}={o.value(loss):.6g}" for o, loss in pairs)


def shared_reference(fronts: Iterable[Front]) -> np.ndarray | None:
    """One under which their hypervolumes compare."""
    references = [front.reference for front in fronts if len(front.losses)]
    return np.max(references, 0) if references else None
