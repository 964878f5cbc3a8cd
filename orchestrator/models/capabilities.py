"""What a model may offer for speed, and what stands in for it when a model does not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from orchestrator.models.protocol import Moments, Predictor

_STEP = 1e-6  # of a finite difference, in the unit cube


class Tangent(NamedTuple):
    """A prediction at one point, with its derivatives."""

    mean: float
    sigma: float
    # Takes a function's derivatives by the mean and by σ, and returns its gradient by the point.
    chain: Callable[[float, float], np.ndarray]


@runtime_checkable
class HasGradients(Protocol):
    def tangent(self, z: np.ndarray, /) -> Tangent: ...


class Vicinity(Protocol):
    """Predictions at points that differ from one base point in a few columns.

    `values` has a row for each point, with its values of `columns`. The first row is the base's.
    """

    def predict(self, columns: np.ndarray, values: np.ndarray) -> Moments: ...

    def mean(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray: ...


@runtime_checkable
class HasCheapMoves(Protocol):
    def vicinity(self, base: np.ndarray, /) -> Vicinity: ...


def moved(base: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(m, D): the base with each row of `values` in those columns."""
    points = np.empty((len(values), len(base)), order="F")
    points[:] = base
    points[:, columns] = values
    return points


def with_gradients(model: Predictor) -> HasGradients:
    return model if isinstance(model, HasGradients) else _FiniteDifferences(model)


def vicinity(model: Predictor, base: np.ndarray) -> Vicinity:
    if isinstance(model, HasCheapMoves):
        return model.vicinity(base)
    return _PredictedAfresh(model, base)


@dataclass(frozen=True)
class _FiniteDifferences:
    model: Predictor

    def tangent(self, z: np.ndarray) -> Tangent:
        steps = np.where(z < 0.5, _STEP, -_STEP)  # inwards, to stay in the cube
        mean, sigma = self.model.predict(np.vstack([z, z + np.diag(steps)]))
        mean_slope = (mean[1:] - mean[0]) / steps
        sigma_slope = (sigma[1:] - sigma[0]) / steps

        def chain(by_mean: float, by_sigma: float) -> np.ndarray:
            return by_mean * mean_slope + by_sigma * sigma_slope

        return Tangent(mean[0], sigma[0], chain)


@dataclass(frozen=True)
class _PredictedAfresh:
    model: Predictor
    base: np.ndarray

    def predict(self, columns: np.ndarray, values: np.ndarray) -> Moments:
        return self.model.predict(moved(self.base, columns, values))

    def mean(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.predict(columns, values)[0]
