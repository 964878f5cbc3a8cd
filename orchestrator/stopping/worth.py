"""Is the rest of a trial worth its cost, against starting another?

The question is the same for the steps of a curve and for the workloads of a trial. Each has its own
forecast of how the trial will end, and both get their answer here.
"""

import numpy as np

# The chance of a gain that new trials are taken to give, for the cost of one whole trial.
GOING_RATE = 0.1


def chance_of_gain(draws: np.ndarray, front: np.ndarray) -> float:
    """The share of the possible ends that no trial so far matches in every objective.

    `draws` is (draws, objectives), with ∞ where an end would break a limit. `front` is
    (trials, objectives), and for a single objective it holds only the best loss.
    """
    is_matched = (front[:, None] <= draws).all(2).any(0)
    return float(np.mean(~is_matched & np.isfinite(draws).all(1)))


def is_worth_finishing(chance: float, share_left: float) -> bool:
    """`share_left` is the share of the trial's cost that is still to pay."""
    return chance >= GOING_RATE * share_left
