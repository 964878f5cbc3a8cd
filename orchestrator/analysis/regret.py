"""Regret, for values in the order in which they were found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Regret:
    instantaneous: float = float("nan")  # r_t = f(x_t) − f(x*), when minimising
    simple: float = float("inf")  # S_T = min r_t
    cumulative: float = 0.0  # R_T = Σ r_t

    def after(self, loss: float, least: float) -> "Regret":
        gap = loss - least
        return Regret(gap, min(self.simple, gap), self.cumulative + gap)
