"""A term of the acquisition that steers the search away from some places, and rules none out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.acquisition.terms import Pairs
from orchestrator.models.capabilities import Tangent
from orchestrator.models.protocol import Moments, Predictor
from orchestrator.models.ramps.curves import Curves


@dataclass(frozen=True)
class Penalty:
    """It is its own model, whose mean is the curve."""

    curve: Curves

    @property
    def models(self) -> Sequence[Predictor]:
        return [self]

    def __call__(self, moments: Pairs) -> np.ndarray:
        return self.with_slopes(moments)[0]

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        ((mean, _),) = moments
        return -mean, [(-1.0, 0.0)]

    def predict(self, Z: np.ndarray) -> Moments:
        return self.curve.at(Z)[:, 0], np.zeros(len(Z))

    def tangent(self, z: np.ndarray) -> Tangent:
        def chain(by_mean: float, by_sigma: float) -> np.ndarray:
            return self.curve.gradient(z, np.array([by_mean]))

        return Tangent(self.curve.at(z[None])[0, 0], 0.0, chain)
