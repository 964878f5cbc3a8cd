"""The trial to recommend when the best one may be lucky."""

from dataclasses import dataclass

import numpy as np

from orchestrator.analysis.answer import standing
from orchestrator.analysis.insight import Insight
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Trial

_PROBABLY = 0.9  # the chance that a rerun of a recommended trial meets the limits


@dataclass(frozen=True)
class Pick:
    """Under noise: the trial that the model rates best, of those that probably meet the limits."""

    trial: Trial
    expected: float
    chance: float | None  # that a rerun meets the limits, if there are any
    confirmed: bool = False  # then `expected` is the mean of its reruns

    @classmethod
    def of(cls, ledger: Ledger, insights: dict[str, Insight]) -> "Pick | None":
        """A trial that `confirm` has borne out comes first.

        Else None without noise, without a feasible trial, and with several objectives.
        """
        lead, trials = insights.get(ledger.goal.objectives[0].name), ledger.trials()
        if (found := standing(ledger)) and found.high >= 0 and 2 * found.feasible > found.pairs:
            return cls(trials[found.trial], found.value, None, confirmed=True)
        if (
            not lead
            or not ledger.best()
            or not any(i.surrogate.is_noisy() for i in insights.values())
        ):
            return None
        rows, fitted = lead.surrogate.rows, lead.model.fitted
        chances = np.prod([insight.chances(lead.surrogate.X) for insight in insights.values()], 0)
        usable = [bool(trials[row].feasible and not trials[row].check) for row in rows]
        inside = [
            own and not ledger.problem.outside(trials[row])
            for own, row in zip(usable, rows, strict=True)
        ]
        chances = np.where(inside if any(inside) else usable, chances, -1)
        top = np.where(chances >= min(chances.max(), _PROBABLY), fitted, np.inf).argmin()
        chance = float(chances[top]) if ledger.goal.limits else None
        return cls(trials[rows[top]], float(lead.values(fitted)[top]), chance)

    def __str__(self) -> str:
        if self.confirmed:
            return f"trial {self.trial.id}, whose reruns by `confirm` gave {self.expected:.6g}"
        odds = self.chance and f", and gives a rerun a {self.chance:.0%} chance to meet the limits"
        return (
            f"trial {self.trial.id}, which gave {self.trial.value:.6g}. The model cannot explain "
            "all of the variation, so the best may be partly luck. It expects "
            f"{self.expected:.6g} from this one"
        ) + (odds or "")
