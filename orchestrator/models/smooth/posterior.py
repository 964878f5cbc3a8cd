"""The Gaussian process, conditioned on observations."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from orchestrator.models.capabilities import Tangent
from orchestrator.models.linalg import Factor, diagonal, factorise
from orchestrator.models.protocol import Moments
from orchestrator.models.smooth.covariance import JITTER, Covariance, Sums
from orchestrator.models.smooth.hyper import Hyper
from orchestrator.models.smooth.layout import Layout

_NO_NOISE = 1e-8  # the variance of a value that is taken to be exact


@dataclass(frozen=True)
class Posterior:
    """Its methods take points of the unit cube, with their columns in the cube's order."""

    layout: Layout
    covariance: Covariance
    factor: Factor
    fitted: np.ndarray  # the mean at the observed points

    def sums(self, Z: np.ndarray) -> Sums:
        return self.covariance.sums(self.layout.centred(Z))

    def moments(self, sums: Sums) -> Moments:
        k, prior_variance = self.covariance.total(sums)
        variance = np.maximum(prior_variance - self.factor.explained(k), JITTER * prior_variance)
        return k @ self.factor.alpha, np.sqrt(variance)

    def predict(self, Z: np.ndarray) -> Moments:
        return self.moments(self.sums(Z))

    def joint(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        U = self.layout.centred(Z)
        among_them = Covariance.of(U, self.layout.starts, self.covariance.scales)
        prior, _ = among_them.total(among_them.sums(U))
        k, _ = self.covariance.total(self.sums(Z))
        white = k @ self.factor.whitener.T
        return k @ self.factor.alpha, prior - white @ white.T

    def tangent(self, z: np.ndarray) -> Tangent:
        u = self.layout.centred(z)
        sums = self.covariance.sums(u[None])
        (k,), (prior_variance,) = self.covariance.total(sums)
        upper = self.factor.whitener.T
        white = blas.dtrmv(upper, k, trans=True)
        sigma = max(prior_variance - white @ white, JITTER * prior_variance) ** 0.5

        def chain(by_mean: float, by_sigma: float) -> np.ndarray:
            by_variance = float(by_sigma / (2 * sigma))
            by_k = by_mean * self.factor.alpha - 2 * by_variance * blas.dtrmv(upper, white)
            by_u = self.covariance.by_point(u, sums, by_k, by_variance)
            return by_u[self.layout.place_of] * self.layout.scale

        return Tangent(k @ self.factor.alpha, sigma, chain)

    def vicinity(self, base: np.ndarray) -> "Vicinity":
        return Vicinity(self, base, self.sums(base[None]))

    def prequential_likelihood(self, y: np.ndarray, count: int) -> float:
        """The log density of the last values, each given all before it, at the best amplitude."""
        errors = self.factor.whitener[-count:] @ y  # in standard deviations
        sharpness = np.log(self.factor.whitener.diagonal()[-count:]).sum()
        return float(sharpness - count / 2 * np.log(np.mean(np.square(errors)) + 1e-300))


@dataclass(frozen=True)
class Vicinity:
    """Predicts near a base point, by swapping only the moved groups' parts of the base's sums."""

    posterior: Posterior
    base: np.ndarray
    base_sums: Sums

    def predict(self, columns: np.ndarray, values: np.ndarray) -> Moments:
        return self.posterior.moments(self._sums(columns, values))

    def mean(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        k, _ = self.posterior.covariance.total(self._sums(columns, values))
        return k @ self.posterior.factor.alpha

    def _sums(self, columns: np.ndarray, values: np.ndarray) -> Sums:
        layout = self.posterior.layout
        sums = self.base_sums
        for group in set(layout.group_of[columns].tolist()):
            members = layout.columns(group)
            Z = self._within(group, columns, values)
            U = layout.scale[members] * (Z - layout.centre[members])
            moved = self.posterior.covariance.sums(U, group)
            for part, whole in zip(moved, sums, strict=True):
                part += whole - part[0]  # the first row is the group's part at the base
            sums = moved
        return sums

    def _within(self, group: int, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(m, d): the moved points in one group's columns."""
        layout = self.posterior.layout
        members = layout.columns(group)
        if members.tolist() == columns.tolist():
            return values
        Z = np.tile(self.base[members], (len(values), 1))
        inside = layout.group_of[columns] == group
        Z[:, layout.place_of[columns[inside]] - layout.starts[group]] = values[:, inside]
        return Z


def condition(
    X: np.ndarray, y: np.ndarray, hyper: Hyper, layout: Layout, *, exact: int = 0
) -> Posterior:
    """The last `exact` values are taken to have no noise."""
    U = layout.centred(X)
    covariance = Covariance.of(U, layout.starts, hyper.scales(layout.ordered_axes))
    K, variance = covariance.total(covariance.sums(U, lower=True), lower=True)
    noise = np.full(len(y), hyper.noise)
    noise[len(y) - exact :] = _NO_NOISE
    diagonal(K)[:] += noise + JITTER * variance
    factor = factorise(K, y)
    return Posterior(layout, covariance, factor, fitted=y - noise * factor.alpha)
