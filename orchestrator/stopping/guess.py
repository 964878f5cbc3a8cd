"""Predicts an objective that a trial has not reported, such as a size, from its parameters."""

from dataclasses import dataclass

import numpy as np

from orchestrator.models.selection import Sparse
from orchestrator.stopping.forecast import End
from orchestrator.stopping.settings import Settings

_FAR = 100  # arcsinh is linear this far below its unit, and logarithmic this far above


@dataclass(frozen=True, kw_only=True)
class Guess:
    """A regression on a linear or a logarithmic scale, whichever fits better."""

    unit: float  # it predicts arcsinh(loss / unit)
    model: Sparse
    doubt: float

    @classmethod
    def fit(cls, points: np.ndarray, losses: np.ndarray, settings: Settings) -> "Guess":
        """`points` is (trials, columns), in the unit cube."""
        sizes = np.abs(losses[losses != 0]) if losses.any() else np.ones(1)
        most = len(losses) // settings.results_per_term
        guesses = []
        for unit in sizes.max() * _FAR, sizes.min() / _FAR:
            model = Sparse.fit(points, np.arcsinh(losses / unit), most=most)
            guesses.append(cls(unit=unit, model=model, doubt=settings.doubt))
        return min(guesses, key=lambda guess: guess._usual_error(losses))

    def _usual_error(self, losses: np.ndarray) -> float:
        """In the objective's units, so that scales can be compared."""
        slope = np.exp(np.log(np.hypot(losses, self.unit)).mean())
        return float(self.model.spread * slope)

    def end(self, point: np.ndarray) -> End:
        model = self.model
        x = np.r_[1, point[model.columns]]
        scale = self.doubt * model.spread * np.sqrt(1 + x @ model.covariance @ x)
        return End(unit=self.unit, centre=x @ model.weights, scale=scale, freedom=model.freedom)
