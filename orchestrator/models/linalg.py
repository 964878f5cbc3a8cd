"""The linear algebra that every Gaussian process here shares."""

from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True)
class Factor:
    """A factored covariance, conditioned on y."""

    whitener: np.ndarray  # L⁻¹, so that ‖L⁻¹ k‖² = kᵀ K⁻¹ k is one matrix product
    alpha: np.ndarray
    half_log_det: float
    log_likelihood: float  # −½ yᵀ K⁻¹ y − ½ log det K − (n / 2) log 2π

    def explained(self, k: np.ndarray) -> np.ndarray:
        """kᵀ K⁻¹ k, for each row of k."""
        if len(k) < 8:
            white = k @ self.whitener.T
        else:  # half the work, but slower to start
            white = scipy.linalg.blas.dtrmm(1.0, self.whitener.T, k.T, trans_a=True).T
        return np.vecdot(white, white)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each value less its prediction from the others, α_i / K⁻¹_ii; and that error's σ."""
        precision = np.square(self.whitener).sum(0)
        return self.alpha / precision, precision**-0.5

    def lower_precision(self) -> np.ndarray:
        """The lower triangle of K⁻¹, with zeros above it."""
        return scipy.linalg.lapack.dlauum(self.whitener.T)[0].T


def factorise(K: np.ndarray, y: np.ndarray) -> Factor:
    """Reads only the lower triangle of K, and overwrites K.

    LAPACK stores matrices by column, so it is given the transpose and works on the upper triangle.
    """
    L, failed = scipy.linalg.lapack.dpotrf(K.T, clean=True, overwrite_a=True)
    half_log_det = np.nan if failed else float(np.log(L.diagonal()).sum())
    if not np.isfinite(half_log_det):
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    whitener = scipy.linalg.lapack.dtrtri(L, overwrite_c=True)[0].T
    white = whitener @ y
    misfit = float(white @ white + len(y) * np.log(2 * np.pi))
    log_likelihood = -misfit / 2 - half_log_det
    return Factor(whitener, white @ whitener, half_log_det, log_likelihood)


def diagonal(K: np.ndarray) -> np.ndarray:
    """A view of the diagonal that can be written to."""
    return np.einsum("ii->i", K)


def standardise(values: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1, for values of any magnitude. Constant values become zeros."""
    largest = np.abs(values).max()
    scaled = values / largest if largest else values  # so that squares cannot overflow
    centred = scaled - scaled.mean()
    spread = centred.std()
    return centred / spread if spread else centred
