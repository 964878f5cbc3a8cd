"""Regret: how far results are from an optimum that is known."""

from dataclasses import dataclass

from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import NOISE_FREE
from orchestrator.trial import Trial


def regret_of(snapshot: Snapshot, trial: Trial) -> float | None:
    """Gives None if the optimum is unknown. A benchmark's noise is left out."""
    optimum = snapshot.metadata.optimum
    if optimum is None or trial.value is None:
        return None
    objective = snapshot.goal.objectives[0]
    exact = trial.metrics.get(NOISE_FREE, trial.value)
    return objective.loss(exact) - objective.loss(optimum)


@dataclass(frozen=True)
class Regret:
    """The regret of a run, after some of its trials."""

    instantaneous: float = float("nan")  # r_t = f(x_t) − f(x*), when minimising
    simple: float = float("inf")  # S_T = min r_t
    cumulative: float = 0.0  # R_T = Σ r_t

    def after(self, regret: float) -> "Regret":
        """Takes in one more trial."""
        return Regret(regret, min(self.simple, regret), self.cumulative + regret)
