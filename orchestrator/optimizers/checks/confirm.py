"""Measures the winner and the defaults afresh, in pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from orchestrator.optimizers.checks.bench import Bench
from orchestrator.space.options import unboxed


@dataclass(frozen=True)
class Confirmation:
    """The gain is in the objective's units, and positive when the winner is better."""

    gain: float  # NaN if fewer than two pairs succeeded
    low: float  # with 95% confidence
    high: float
    params: dict[str, Any]
    trial: int  # which found them
    value: float  # the winner's mean
    default: float  # and the defaults'
    pairs: int  # in which both succeeded
    failed: int  # trials
    feasible: int  # of the winner's trials in those pairs

    def __str__(self) -> str:
        if self.pairs < 2:
            return f"trial {self.trial} is not confirmed: {self.failed} of the reruns failed"
        share = f" ({self.gain / self.default:.1%})" if min(self.default, self.value) > 0 else ""
        verdict = (
            "gains"
            if self.low > 0
            else "is worse than the defaults: it gains"
            if self.high < 0
            else "shows no clear gain:"
        )
        return (
            f"trial {self.trial} {verdict} {self.gain:.4g}{share}, from {self.low:.4g} to "
            f"{self.high:.4g} with 95% confidence. In {self.pairs} pairs of reruns it gave "
            f"{self.value:.6g}, and the defaults {self.default:.6g}"
            + f". It met the limits in {self.feasible} of them" * (self.feasible < self.pairs)
            + f". {self.failed} reruns failed" * bool(self.failed)
        )


def confirm(bench: Bench, check: dict[str, Any]) -> Confirmation:
    """Student's interval on the pairs' differences. The order alternates, so that drift cancels."""
    both = [check["winner"], check["defaults"]]
    trials = bench.run([own for pair in range(check["pairs"]) for own in both[:: (-1) ** pair]])
    pairs = [trials[2 * pair : 2 * pair + 2][:: (-1) ** pair] for pair in range(check["pairs"])]
    pairs = [pair for pair in pairs if all(trial.status == "done" for trial in pair)]
    losses = np.array(
        [list(map(bench.loss, pair)) for pair in pairs] if pairs[1:] else np.full((2, 2), np.nan)
    )
    gains, count = losses[:, 1] - losses[:, 0], len(losses)
    gain, margin = (
        float(gains.mean()),
        float(stdtrit(count - 1, 0.975) * gains.std(ddof=1) / count**0.5),
    )
    value, default = bench.problem.goal.objectives[0].value(losses.mean(0)).tolist()
    return Confirmation(
        *(gain, gain - margin, gain + margin),
        params={name: unboxed(own) for name, own in check["winner"].items()},
        trial=check["trial"],
        value=value,
        default=default,
        pairs=len(pairs),
        failed=sum(trial.status != "done" for trial in trials),
        feasible=sum(winner.feasible is not False for winner, _ in pairs),
    )
