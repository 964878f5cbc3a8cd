import moocore
import numpy as np
import pytest
from scipy.stats import qmc

from orchestrator.acquisition.hypervolume import HypervolumeImprovement


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("size", [0, 1, 12])
def test_the_expected_gain_matches_sampled_gains(count, size):
    rng, reference = np.random.default_rng(count), np.ones(count)
    front = moocore.filter_dominated(rng.random((12, count)).round(1))[:size]  # with ties
    mean, sigma = rng.uniform(0.2, 0.6, count), rng.uniform(0.1, 0.3, count)
    floor = np.r_[0, np.full(count - 1, -np.inf)]
    draws = qmc.MultivariateNormalQMC(mean, np.diag(sigma**2), rng=0).random(2048)
    volumes = [
        moocore.hypervolume(np.vstack([front, np.maximum(y, floor)]), ref=reference) for y in draws
    ]
    term = HypervolumeImprovement.over([None] * count, front, floor, reference)
    expected = np.exp(term(list(zip(mean, sigma, strict=True))))
    assert expected == pytest.approx(
        np.mean(volumes) - moocore.hypervolume(front, ref=reference), 0.03
    )


def test_a_hopeless_point_still_has_a_slope():
    term = HypervolumeImprovement.over(
        [None] * 2, np.zeros((1, 2)), np.full(2, -np.inf), np.ones(2)
    )
    value, slopes = term.with_slopes([(50.0, 0.01), (60.0, 0.01)])
    assert np.isfinite(value) and all(by_mean < 0 < by_sigma for by_mean, by_sigma in slopes)
