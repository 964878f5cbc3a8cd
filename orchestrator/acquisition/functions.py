"""Acquisition functions, and the schedules for the UCB's β."""

import math

import numpy as np
import scipy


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

    With z = gain / σ it is log σ + log φ(z) + log(1 + z Φ(z) / φ(z)), which does not underflow
    (Ament et al., 2023). Past z = 20, σ makes no difference, so it is raised to keep Φ / φ finite.
    """
    sigma = np.maximum(sigma, gain / 20)
    z = np.maximum(gain / sigma, -1e5)
    ratio = math.sqrt(math.pi / 2) * scipy.special.erfcx(z / -math.sqrt(2))
    scaled = sigma * (1 + z * ratio)
    return np.log(scaled) - (z * z + math.log(2 * math.pi)) / 2, ratio / scaled, 1 / scaled
