"""Predicts an objective that a trial has not reported, such as a model's size, from its parameters.

points  (trials, columns): in the unit cube
X       (trials, terms): a constant, and the few columns that explain the results best
y       (trials,): the results, on a linear or a logarithmic scale, whichever fits better
"""

from dataclasses import dataclass

import numpy as np

from orchestrator.stopping.forecast import End
from orchestrator.stopping.settings import Settings

_FAR = 100  # arcsinh is linear this far below its unit, and logarithmic this far above


@dataclass(frozen=True, kw_only=True)
class Guess:
    """A sparse linear regression."""

    unit: float  # y is arcsinh(loss / unit)
    columns: list[int]
    weights: np.ndarray
    covariance: np.ndarray  # of the weights, in units of the variance
    spread: float  # of a result around its prediction
    freedom: int
    misfit: float  # comparable between scales; less is better

    @classmethod
    def fit(cls, points: np.ndarray, losses: np.ndarray, settings: Settings) -> "Guess":
        sizes = np.abs(losses[losses != 0]) if losses.any() else np.ones(1)
        units = sizes.max() * _FAR, sizes.min() / _FAR
        guesses = [cls._on_scale(points, losses, unit, settings) for unit in units]
        return min(guesses, key=lambda guess: guess.misfit)

    @classmethod
    def _on_scale(
        cls, points: np.ndarray, losses: np.ndarray, unit: float, settings: Settings
    ) -> "Guess":
        y = np.arcsinh(losses / unit)
        columns = _telling_columns(points, y, most=len(y) // settings.results_per_term)
        X = np.c_[np.ones(len(y)), points[:, columns]]
        covariance = np.linalg.pinv(X.T @ X)
        weights = covariance @ X.T @ y
        freedom = len(y) - X.shape[1]
        spread = np.sqrt(np.square(y - X @ weights).sum() / freedom)
        slope = np.exp(np.log(np.hypot(losses, unit)).mean())  # of the loss by y, on average
        return cls(
            unit=unit,
            columns=columns,
            weights=weights,
            covariance=covariance,
            spread=settings.doubt * spread,
            freedom=freedom,
            misfit=spread * slope,
        )

    def end(self, point: np.ndarray) -> End:
        x = np.r_[1, point[self.columns]]
        scale = self.spread * np.sqrt(1 + x @ self.covariance @ x)
        return End(unit=self.unit, centre=x @ self.weights, scale=scale, freedom=self.freedom)


def _telling_columns(points: np.ndarray, y: np.ndarray, *, most: int) -> list[int]:
    """Takes the best column at a time, while it explains more than any would by chance."""
    rest = points - points.mean(0)  # of each column, what the chosen ones do not explain
    errors = y - y.mean()
    share_by_chance = 1 - np.exp(-(2 * np.log(points.shape[1]) + np.log(len(y))) / len(y))
    columns: list[int] = []
    while len(columns) < most:
        lengths = np.square(rest).sum(0)
        explained = np.square(errors @ rest) / np.where(lengths > 1e-9, lengths, np.inf)
        best = int(explained.argmax())
        if explained[best] <= share_by_chance * (errors @ errors):
            break
        columns.append(best)
        direction = rest[:, best] / np.sqrt(lengths[best])
        errors = errors - direction * (direction @ errors)
        rest = rest - np.outer(direction, direction @ rest)
    return columns
