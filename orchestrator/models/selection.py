"""A linear regression on the few features that explain the results best."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Sparse:
    columns: list[int]  # of the features
    weights: np.ndarray  # of a constant, and then of those
    covariance: np.ndarray  # of the weights, in units of the variance
    spread: float  # of a result around its prediction
    freedom: int

    @classmethod
    def fit(cls, features: np.ndarray, y: np.ndarray, *, most: int, fits: int = 1) -> "Sparse":
        """Takes up to `most` columns, and is the stricter the more `fits` are looked at."""
        columns = _telling_columns(features, y, most, tries=features.shape[1] * fits)
        return cls.on(features, y, columns)

    @classmethod
    def on(cls, features: np.ndarray, y: np.ndarray, columns: list[int]) -> "Sparse":
        X = np.c_[np.ones(len(y)), features[:, columns]]
        covariance = np.linalg.pinv(X.T @ X)
        weights = covariance @ X.T @ y
        freedom = len(y) - X.shape[1]
        spread = float(np.sqrt(np.square(y - X @ weights).sum() / freedom))
        return cls(
            columns=columns, weights=weights, covariance=covariance, spread=spread, freedom=freedom
        )


def _telling_columns(features: np.ndarray, y: np.ndarray, most: int, tries: int) -> list[int]:
    """Takes the best column at a time, while it explains more than any would by chance."""
    centred = features - features.mean(0)
    lengths = np.square(centred).sum(0)  # of what the chosen ones leave of each column, squared
    errors = y - y.mean()
    rounding = 1e-12 * (errors @ errors)
    share_by_chance = 1 - np.exp(-(2 * np.log(tries) + np.log(len(y))) / len(y))
    columns: list[int] = []
    basis = np.empty((0, len(y)))  # orthonormal, and spans the chosen ones
    while len(columns) < most:
        explained = np.square(errors @ centred) / np.where(lengths > 1e-9, lengths, np.inf)
        best = int(explained.argmax())
        if explained[best] <= share_by_chance * (errors @ errors) + rounding:
            break
        columns.append(best)
        direction = centred[:, best] - (basis @ centred[:, best]) @ basis
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        errors = errors - direction * (direction @ errors)
        lengths = lengths - np.square(direction @ centred)
    return columns
