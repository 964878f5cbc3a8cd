import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import approx_fprime
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

from orchestrator.acquisition import functions as acquisition
from orchestrator.models.linalg import standardise
from orchestrator.models.paper.additive import Sample, Scales, condition, evidence, score_partition
from orchestrator.models.paper.kernels import Kernel

SMOOTHNESS = [0.3, 0.5, 1.0, 1.5, 1.7, 2.5, 3.2, 7.0, math.inf]
GROUPS = [[0, 3], [1], [2, 4, 5]]
SCALES = Scales(0.6, 0.8, 0.05)
rng = np.random.default_rng(0)
X, Z, y = rng.random((30, 6)), rng.random((7, 6)), rng.normal(size=30)


@pytest.mark.parametrize("nu", SMOOTHNESS)
def test_one_group_is_scikit_learns_gp(nu):
    reference = GaussianProcessRegressor(0.8 * Matern(0.6, nu=nu), alpha=0.05, optimizer=None)
    reference.fit(X, y)
    model = condition(X, y, [list(range(6))], Kernel(nu), SCALES)
    np.testing.assert_allclose(model.predict(0, Z), reference.predict(Z, return_std=True), 1e-6)
    assert model.factor.log_likelihood == pytest.approx(reference.log_marginal_likelihood())


def test_a_very_smooth_matern_is_near_the_squared_exponential():
    q = np.array([0, 1e-12, 0.5, 4, 1e4])
    np.testing.assert_allclose(Kernel(500)(q), Kernel()(q), atol=2e-3)


def test_group_posteriors_follow_the_dense_formulas_and_sum_to_the_whole():
    model = condition(X, y, GROUPS, Kernel(), SCALES)
    prior = sum(0.8 * RBF(0.6)(X[:, g]) for g in GROUPS)
    inverse = np.linalg.inv(prior + 0.05 * np.eye(30))
    crosses = [0.8 * RBF(0.6)(Z[:, g], X[:, g]) for g in GROUPS]
    parts = [model.predict(j, Z[:, g]) for j, g in enumerate(GROUPS)]
    for k, (mean, sigma) in zip(crosses, parts, strict=True):
        np.testing.assert_allclose(mean, k @ inverse @ y)
        np.testing.assert_allclose(sigma**2, 0.8 - np.diag(k @ inverse @ k.T))
    mean, sigma = model.predict_sum(Z)
    np.testing.assert_allclose(sum(part[0] for part in parts), mean)
    np.testing.assert_allclose(sigma**2, 2.4 - np.diag(sum(crosses) @ inverse @ sum(crosses).T))
    gain = np.linalg.slogdet(np.eye(30) + prior / 0.05)[1] / 2
    assert model.information_gain() == pytest.approx(gain)


@pytest.mark.parametrize("nu", SMOOTHNESS)
def test_the_evidence_gradient_matches_finite_differences(nu):
    logs, arguments = np.log(SCALES), (X, y, GROUPS, Kernel(nu))
    numeric = approx_fprime(logs, lambda at: evidence(at, *arguments)[0], 1e-7)
    np.testing.assert_allclose(evidence(logs, *arguments)[1], numeric, rtol=1e-4, atol=1e-4)


def test_the_true_partition_scores_highest():
    points = np.random.default_rng(1).random((80, 4))
    values = np.sin(5 * points[:, 0] * points[:, 2]) + np.cos(4 * (points[:, 1] - points[:, 3]))
    sample = Sample(points, standardise(values), Kernel(), 4.0)
    partitions = [[[0, 2], [1, 3]], [[0, 1], [2, 3]], [[0, 3], [1, 2]], [[0, 1, 2, 3]]]
    assert np.argmax([score_partition(sample, groups)[0] for groups in partitions]) == 0


def test_beta_schedules():
    assert acquisition.practical_beta(50, 6) == pytest.approx(5.52620, abs=1e-4)
    assert acquisition.additive_beta(10, 3, 9, 3, 0.1) == pytest.approx(73.8352, abs=1e-3)
    assert acquisition.finite_beta(10, 1000, 0.1) == pytest.approx(28.6264, abs=1e-3)


@pytest.mark.parametrize("gain", [-60.0, -3.0, -0.1, 0.0, 2.0, 9.0])
def test_log_improvement_matches_quadrature_and_finite_differences(gain):
    value, *gradient = acquisition.log_improvement(np.array(gain), np.array(0.7))
    scaled = quad(lambda u: u * np.exp(norm.logpdf(u, gain, 0.7) - value), 0, 20, points=[0.05])
    assert scaled[0] == pytest.approx(1, rel=1e-5)
    numeric = approx_fprime([gain, 0.7], lambda at: acquisition.log_improvement(*at)[0], 1e-7)
    np.testing.assert_allclose(gradient, numeric, rtol=1e-3, atol=1e-6)
