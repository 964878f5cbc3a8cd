"""Stationary kernels of unit amplitude, as functions of q = (r / h)²."""

import math
from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True)
class Kernel:
    """The Matérn kernel 2^(1−ν) / Γ(ν) · u^ν K_ν(u), with u = √(2 ν q).

    ν = ∞ is the squared exponential, exp(−q / 2).
    """

    nu: float = math.inf

    def __call__(self, q: np.ndarray) -> np.ndarray:
        if self.nu == math.inf:
            return np.exp(-0.5 * q)
        return _matern(self.nu, np.sqrt(2 * self.nu * q))

    def slope(self, q: np.ndarray, k: np.ndarray) -> np.ndarray:
        """∂k / ∂log h = 2^(1−ν) / Γ(ν) · u^(ν+1) K_(ν−1)(u), given k at q."""
        if self.nu == math.inf:
            return q * k
        u = np.sqrt(2 * self.nu * q)
        if self.nu > 1:
            return u**2 / (2 * self.nu - 2) * _matern(self.nu - 1, u)
        return 2 * self.nu * (_matern(self.nu + 1, u) - k)


def _matern(nu: float, u: np.ndarray) -> np.ndarray:
    if nu == 0.5:
        return np.exp(-u)
    if nu == 1.5:
        return (1 + u) * np.exp(-u)
    if nu == 2.5:
        return (1 + u + u**2 / 3) * np.exp(-u)
    if nu <= 2:
        u = np.maximum(u, 1e-100)
        return np.exp(
            (1 - nu) * np.log(2) - scipy.special.gammaln(nu) + nu * np.log(u) - u
        ) * scipy.special.kve(nu, u)
    # K_ν overflows for large ν, so climb by k_(v+1) = k_v + u² k_(v−1) / (4 v (v − 1)).
    first = nu - math.ceil(nu) + 1
    below = _matern(first, u)
    k = _matern(first + 1, u)
    for v in first + np.arange(1, math.ceil(nu) - 1):
        above = k + u**2 * below / (4 * v * (v - 1))
        below, k = k, above
    return k
