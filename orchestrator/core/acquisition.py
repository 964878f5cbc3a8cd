"""Acquisition functions, and the schedules for the UCB's β."""

import math

import numpy as np
from scipy.special import erfcx, ndtr


def practical_beta(t: int, d: int) -> float:
    return 0.2 * d * math.log(2 * t)


def additive_beta(t: int, d: int, D: int, M: int, delta: float) -> float:
    """From the regret theorem for Add-GP-UCB."""
    return 2 * math.log(M * math.pi**2 * t**2 / (2 * delta)) + 2 * d * math.log(D * t**3)


def finite_beta(t: int, points: int, delta: float) -> float:
    """From the regret theorem for GP-UCB on a finite domain."""
    return 2 * math.log(points * t**2 * math.pi**2 / (6 * delta))


def log_improvement(
    gain: np.ndarray, sigma: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log E max(N(gain, σ²), 0), and its derivatives by gain and by σ.

    With z = gain / σ it is log σ + log h, h = φ(z) + z Φ(z). For negative z, h is computed as
    φ (1 + z Φ / φ), which does not underflow (Ament et al., 2023).
    """
    z = np.clip(gain / sigma, -1e5, 1e5)
    log_density = -(z**2) / 2 - math.log(2 * math.pi) / 2
    log_unit = np.where(z < 0, log_density, 0.0)
    density = np.exp(log_density - log_unit)
    mass = np.where(z < 0, math.sqrt(math.pi / 2) * erfcx(np.abs(z) / math.sqrt(2)), ndtr(z))
    h = density + z * mass
    return np.log(sigma * h) + log_unit, mass / (h * sigma), density / (h * sigma)
