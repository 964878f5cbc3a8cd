"""The model, conditioned on observations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from orchestrator.gp.covariance import Covariance, Sums
from orchestrator.gp.fitting import JITTER, Hyper, Layout
from orchestrator.gp.linalg import Factor, factorise

# Maps a mean and a standard deviation to a value, and its derivatives by the two.
Utility = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Posterior:
    """Its methods take points of the unit cube, with their columns in the usual order."""

    layout: Layout
    covariance: Covariance
    factor: Factor
    fitted: np.ndarray  # the mean at the observed points

    def sums(self, X: np.ndarray) -> Sums:
        return self.covariance.sums(self.layout.centred(X))

    def _moments(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        k, own = self.covariance.total(sums)
        variance = np.maximum(own - self.factor.explained(k), JITTER * own)
        return k @ self.factor.alpha, np.sqrt(variance)

    def predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation, without noise."""
        return self._moments(self.sums(X))

    def joint(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the full covariance."""
        U = self.layout.centred(X)
        prior = Covariance.of(U, self.layout.starts, self.covariance.scales)
        k = self.covariance.total(self.sums(X))[0]
        white = k @ self.factor.whitener.T
        return k @ self.factor.alpha, prior.total(prior.sums(U))[0] - white @ white.T

    def predict_moves(self, base: Sums, group: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where one group of the base point, whose columns are X[0], moves to each row of X."""
        return self._moments(self._moved(base, group, X))

    def mean_of_moves(self, base: Sums, group: int, X: np.ndarray) -> np.ndarray:
        return self.covariance.total(self._moved(base, group, X))[0] @ self.factor.alpha

    def _moved(self, base: Sums, group: int, X: np.ndarray) -> Sums:
        layout, columns = self.layout, self.layout.columns(group)
        sums = self.covariance.sums(layout.scale[columns] * (X - layout.centre[columns]), group)
        for part, whole in zip(sums, base, strict=True):
            part += whole - part[0]
        return sums

    def prequential_likelihood(self, y: np.ndarray, count: int) -> float:
        """The log density of the last values, each given all before it, at the best amplitude."""
        rows = self.factor.whitener[-count:]
        sharpness = np.log(self.factor.whitener.diagonal()[-count:]).sum()
        return float(sharpness - count / 2 * np.log(np.mean(np.square(rows @ y)) + 1e-300))

    def utility(self, x: np.ndarray, utility: Utility) -> tuple[float, np.ndarray]:
        """At one point, with its gradient."""
        u = self.layout.centred(x)
        sums = self.covariance.sums(u[None])
        (k,), (own,) = self.covariance.total(sums)
        alpha, upper = self.factor.alpha, self.factor.whitener.T
        white = blas.dtrmv(upper, k, trans=True)
        sigma = max(own - white @ white, JITTER * own) ** 0.5
        value, by_mean, by_sigma = utility(k @ alpha, sigma)
        by_variance = float(by_sigma / (2 * sigma))
        weight = by_mean * alpha - 2 * by_variance * blas.dtrmv(upper, white)
        gradient = np.empty_like(x)
        gradient[self.layout.order] = self.covariance.by_point(u, sums, weight, by_variance)
        return float(value), gradient * self.layout.scale


def condition(
    X: np.ndarray, y: np.ndarray, hyper: Hyper, layout: Layout, exact: int = 0
) -> Posterior:
    """The last `exact` values are taken to have no noise."""
    U = layout.centred(X)
    covariance = Covariance.of(U, layout.starts, hyper.scales(layout.axis_of[layout.order]))
    K, own = covariance.total(covariance.sums(U, lower=True), lower=True)
    noise = np.full(len(y), hyper.noise)
    noise[len(y) - exact :] = 1e-8
    K.flat[:: len(U) + 1] += noise + JITTER * own
    factor = factorise(K, y)
    return Posterior(layout, covariance, factor, y - noise * factor.alpha)
