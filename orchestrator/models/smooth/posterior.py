"""The model, conditioned on observations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from orchestrator.models.linalg import Factor, factorise
from orchestrator.models.smooth.covariance import Covariance, Sums
from orchestrator.models.smooth.fitting import JITTER, Hyper, Layout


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

    def predict_moves(
        self, base: Sums, columns: np.ndarray, X: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where those columns of the base point, which is X[0], move to each row of X."""
        moving = np.zeros(X.shape[1], dtype=bool)
        moving[columns] = True
        for group in set(self.layout.group_of[columns].tolist()):
            own = self.layout.columns(group)
            base = self._moved(base, group, np.where(moving[own], X[:, own], X[0, own]))
        return self._moments(base)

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

    def linearised(
        self, x: np.ndarray
    ) -> tuple[float, float, Callable[[float, float], np.ndarray]]:
        """The mean and σ at one point, and what turns derivatives by those two into a gradient."""
        u = self.layout.centred(x)
        sums = self.covariance.sums(u[None])
        (k,), (own,) = self.covariance.total(sums)
        alpha, upper = self.factor.alpha, self.factor.whitener.T
        white = blas.dtrmv(upper, k, trans=True)
        sigma = max(own - white @ white, JITTER * own) ** 0.5

        def gradient(by_mean: float, by_sigma: float) -> np.ndarray:
            by_variance, found = float(by_sigma / (2 * sigma)), np.empty_like(x)
            weight = by_mean * alpha - 2 * by_variance * blas.dtrmv(upper, white)
            found[self.layout.order] = self.covariance.by_point(u, sums, weight, by_variance)
            return found * self.layout.scale

        return k @ alpha, sigma, gradient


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
