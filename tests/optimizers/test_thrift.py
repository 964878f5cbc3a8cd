"""`auto` under a budget of cost, and with results that are only bounds."""

from types import SimpleNamespace

import numpy as np
from scipy.stats import truncnorm

from helpers import seeded
from orchestrator import Float
from orchestrator.models.protocol import Data
from orchestrator.optimizers.auto.censoring import with_expected_losses

SPACE = {"x": Float(0, 1), "y": Float(0, 1), "effort": Float(0, 1)}


def usual_cost(budget, gain):
    """One suggestion may explore, so this is the median over several sets of results."""
    return np.median([next_cost(budget, gain, results) for results in range(7)])


def next_cost(budget, gain, results):
    """Of the suggestion after 20 results. Effort costs up to 150 times, and gains so much."""
    study = seeded(SPACE, metric="loss", cost="seconds", cost_budget=budget)
    for x, y, effort in np.random.default_rng(results).random((20, 3)).tolist():
        loss = (x - 0.3) ** 2 + (y - 0.6) ** 2 - gain * effort
        study.add({"x": x, "y": y, "effort": effort}, {"loss": loss, "seconds": np.exp(5 * effort)})
    return np.exp(5 * study.ask().params["effort"])


def test_it_is_cheap_where_that_loses_little():
    assert usual_cost(10_000, gain=0.001) < usual_cost(None, gain=0.001) / 3


def test_it_pays_for_a_gain_unless_the_trial_would_not_end_within_the_budget():
    assert usual_cost(40, gain=0.5) < 45 < usual_cost(10_000, gain=0.5)


def test_a_bound_becomes_the_mean_of_a_truncated_normal():
    y = np.linspace(-2, 2, 5)
    predicted, sigma = np.array([-2, 0.5, -3, 1, 2]), np.full(5, 0.5)
    model = SimpleNamespace(y=y, leave_one_out=lambda: (y - predicted, sigma))
    data = Data(domain=None, names=[], X=None, losses=10 * y, trials=np.arange(5), total=5)
    is_censored = np.array([False, True, True, True, False])
    expected = truncnorm.mean((y - predicted) / sigma, np.inf, predicted, sigma)
    losses = with_expected_losses(data, is_censored, model).losses
    np.testing.assert_allclose(losses, 10 * np.where(is_censored, expected, y))
