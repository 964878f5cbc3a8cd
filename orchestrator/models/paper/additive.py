"""The additive Gaussian process of Kandasamy, Schneider and Póczos (2015).

f(x) = Σ_j f_j(x_j), where every f_j has the same kernel, bandwidth h and amplitude s.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from orchestrator.models.linalg import Factor, factorise
from orchestrator.models.paper.kernels import Kernel

Groups = Sequence[Sequence[int]]  # of columns
NARROWEST = 0.01  # the least bandwidth


class Scales(NamedTuple):
    bandwidth: float  # h
    amplitude: float  # s
    noise: float  # η²


@dataclass(frozen=True)
class AdditiveGP:
    X: np.ndarray
    groups: Groups
    kernel: Kernel
    scales: Scales
    factor: Factor

    def predict(self, j: int, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """μ_j = k_j K⁻¹ y and σ_j, with σ_j² = s − k_j K⁻¹ k_jᵀ, at Z (m, d)."""
        h, s, _ = self.scales
        q = scipy.spatial.distance.cdist(Z / h, self.X[:, self.groups[j]] / h, "sqeuclidean")
        return self._moments(s * self.kernel(q), prior_variance=s)

    def predict_sum(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the whole of f, at Z (m, D)."""
        h, s, _ = self.scales
        distances = (
            scipy.spatial.distance.cdist(Z[:, g], self.X[:, g], "sqeuclidean") for g in self.groups
        )
        k = s * np.asarray(sum(self.kernel(r2 / h**2) for r2 in distances))
        return self._moments(k, prior_variance=s * len(self.groups))

    def _moments(self, k: np.ndarray, *, prior_variance: float) -> tuple[np.ndarray, np.ndarray]:
        variance = prior_variance - self.factor.explained(k)
        return k @ self.factor.alpha, np.sqrt(np.maximum(variance, 1e-18))

    def information_gain(self) -> float:
        """½ log det(I + (K − η² I) / η²)."""
        return self.factor.half_log_det - len(self.X) * float(np.log(self.scales.noise)) / 2


def condition(
    X: np.ndarray, y: np.ndarray, groups: Groups, kernel: Kernel, scales: Scales
) -> AdditiveGP:
    pairs = sum(
        kernel(scipy.spatial.distance.pdist(X[:, g] / scales.bandwidth, "sqeuclidean"))
        for g in groups
    )
    return AdditiveGP(X, groups, kernel, scales, _factor(pairs, y, len(groups), scales))


def _factor(pairs: Any, y: np.ndarray, count: int, scales: Scales) -> Factor:
    """`pairs` holds the sum of `count` kernels for each pair of points, in `pdist`'s order."""
    K = scipy.spatial.distance.squareform(scales.amplitude * pairs)
    np.fill_diagonal(K, scales.amplitude * count + scales.noise)
    return factorise(K, y)


def evidence(
    logs: np.ndarray, X: np.ndarray, y: np.ndarray, groups: Groups, kernel: Kernel
) -> tuple[float, np.ndarray]:
    """The log marginal likelihood at log(h, s, η²), and its gradient ½ tr((α αᵀ − K⁻¹) ∂K)."""
    scales = Scales(*np.exp(logs))
    h, s, noise = scales
    pairs, slope = np.zeros((2, math.comb(len(y), 2)))
    for g in groups:
        q = scipy.spatial.distance.pdist(X[:, g] / h, "sqeuclidean")
        k = kernel(q)
        pairs += k
        slope += kernel.slope(q, k)
    factor = _factor(pairs, y, len(groups), scales)
    W = np.outer(factor.alpha, factor.alpha) - factor.lower_precision().T  # its upper half is used
    by_noise = noise * np.trace(W) / 2
    by_amplitude = (y @ factor.alpha - len(y)) / 2 - by_noise
    by_bandwidth = s * scipy.spatial.distance.squareform(W, checks=False) @ slope
    return factor.log_likelihood, np.array([by_bandwidth, by_amplitude, by_noise])


@dataclass(frozen=True)
class Sample:
    """What every candidate partition is scored on."""

    X: np.ndarray
    y: np.ndarray
    kernel: Kernel
    widest: float  # the largest bandwidth allowed


def score_partition(sample: Sample, groups: Groups) -> tuple[float, Scales]:
    """The highest log marginal likelihood of this partition, and the scales that reach it."""
    X, y, kernel = sample.X, sample.y, sample.kernel

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = evidence(logs, X, y, groups, kernel)
        return -value / len(y), -gradient / len(y)

    def likelihood(scales: Scales) -> float:
        return condition(X, y, groups, kernel, scales).factor.log_likelihood

    share = 1 / len(groups)  # of the variance, for each group
    least = Scales(bandwidth=NARROWEST, amplitude=1e-3 * share, noise=1e-6)
    most = Scales(bandwidth=sample.widest, amplitude=1e2 * share, noise=1.0)
    bounds = np.log(list(zip(least, most, strict=True)))
    bandwidths = np.geomspace(5 * NARROWEST, sample.widest, 5)
    start = max((Scales(h, share, 1e-2) for h in bandwidths), key=likelihood)
    found = scipy.optimize.minimize(loss, np.log(start), jac=True, bounds=bounds, tol=1e-5)
    return -float(found.fun) * len(y), Scales(*np.exp(found.x).tolist())
