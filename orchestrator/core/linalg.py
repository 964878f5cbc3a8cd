"""The linear algebra that every Gaussian process here shares."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack


@dataclass(frozen=True)
class Factor:
    """A factored covariance, conditioned on y."""

    whitener: np.ndarray  # L⁻¹, so that ‖L⁻¹ k‖² = kᵀ K⁻¹ k is one matrix product
    alpha: np.ndarray
    half_log_det: float
    log_likelihood: float  # −½ yᵀ K⁻¹ y − ½ log det K − (n / 2) log 2π

    def precision(self) -> np.ndarray:
        """K⁻¹."""
        return self.whitener.T @ self.whitener


def factorise(K: np.ndarray, y: np.ndarray) -> Factor:
    """Reads only the lower triangle of K."""
    L, failed = lapack.dpotrf(K, lower=True, clean=True)
    half_log_det = 0.0 if failed else float(np.log(L.diagonal()).sum())
    if failed or not np.isfinite(half_log_det):
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    whitener, _ = lapack.dtrtri(L, lower=True, overwrite_c=True)
    white = whitener @ y
    fit = float(white @ white + len(y) * np.log(2 * np.pi))
    return Factor(whitener, white @ whitener, half_log_det, -fit / 2 - half_log_det)


def standardise(values: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1, for values of any magnitude. Constant values become zeros."""
    scaled = values / (np.abs(values).max() or 1.0)
    scaled = scaled - scaled.mean()
    return scaled / (scaled.std() or 1.0)
