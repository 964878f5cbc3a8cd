"""The statistics of the race over workloads."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from orchestrator.stopping.gaps import GapModel
from orchestrator.stopping.race import Race

LOADINGS, OWN = np.array([1.5, 1, 0.1, 0.8]), np.array([0.2, 0.3, 0.3, 0.5])
MODEL = GapModel(
    sizes=np.array([0.1, 1]),
    frequencies=np.array([0.3, 0.7]),
    loadings=LOADINGS,
    own=OWN,
    drift=0.5,
)
NAN = np.nan


def sample(count):
    return MODEL.draws(np.full(4, NAN), count, np.random.default_rng(0))


def test_missing_gaps_follow_a_mixture_of_conditional_normals():
    gaps, covariance = (
        np.array([0.2, 0.05, NAN, NAN]),
        np.outer(LOADINGS, LOADINGS) + np.diag(OWN**2),
    )
    weights, means = [], []
    for size, frequency in zip(MODEL.sizes, MODEL.frequencies, strict=True):
        mean, C = size * 0.5 * LOADINGS, size**2 * covariance
        weights.append(frequency * multivariate_normal(mean[:2], C[:2, :2]).pdf(gaps[:2]))
        means.append(mean + C[:, :2] @ np.linalg.solve(C[:2, :2], gaps[:2] - mean[:2]))
    expected = np.average(means, axis=0, weights=weights)
    np.testing.assert_allclose(MODEL.expected(gaps[None])[0], expected)
    draws = MODEL.draws(gaps, 20_000, np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(0), expected, atol=0.01)


def test_a_fit_finds_which_workloads_move_together_though_some_are_missing():
    gaps = sample(300)
    gaps[np.random.default_rng(1).random(gaps.shape) < 0.3] = NAN
    loadings = GapModel.fit(gaps).loadings
    assert loadings / loadings[0] == pytest.approx(LOADINGS / LOADINGS[0], abs=0.15)


@pytest.fixture
def race():
    losses = 100 * np.exp(0.1 * np.vstack([np.zeros(4), sample(60)]))[:, None]
    return Race(losses=losses, costs=np.ones(4), ended=61, front=[0], combine=lambda v: v.mean(-1))


def test_a_trial_stops_only_if_it_is_behind_or_breaks_a_cap(race):
    behind, ahead = np.array([[120, NAN, NAN, NAN]]), np.array([[90, NAN, NAN, NAN]])
    assert race.is_hopeless(behind) and not race.is_hopeless(ahead)
    assert not race.is_hopeless(np.array([[NAN, NAN, 101, NAN]]))  # that workload says little
    assert replace(race, caps=np.full(4, 80)).is_hopeless(ahead)


def test_a_dear_set_up_favours_going_on(race):
    losses = (np.array([[loss, NAN, NAN, NAN]]) for loss in np.linspace(100, 120, 41))
    least_to_stop = next(filter(race.is_hopeless, losses))
    assert not replace(race, overhead=1_000).is_hopeless(least_to_stop)


def test_cheap_and_telling_workloads_mostly_come_first(race):
    def firsts(costs):
        races = (replace(race, costs=np.array(costs), ended=seed) for seed in range(60))
        return np.bincount([each.next_workload(np.ones(4, bool)) for each in races], minlength=4)

    assert firsts([1, 1, 1, 1]).argmin() == 2
    assert firsts([100, 100, 100, 1])[3] > 50
