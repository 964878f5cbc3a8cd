"""The logs that add up to the acquisition. Each reads the means and σ of its own models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import log_ndtr, ndtr

from orchestrator.acquisition.functions import log_improvement
from orchestrator.models.smooth.posterior import Posterior

Pairs = Sequence[tuple[Any, Any]]  # for each model: a mean and σ, or the derivatives by those


class Term(Protocol):
    @property
    def models(self) -> Sequence[Posterior]: ...

    def __call__(self, moments: Pairs) -> np.ndarray: ...

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        """At one point."""


@dataclass(frozen=True)
class _OfOne:
    model: Posterior
    level: float

    @property
    def models(self) -> Sequence[Posterior]:
        return [self.model]

    def __call__(self, moments: Pairs) -> np.ndarray:
        return self.with_slopes(moments)[0]  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Improvement(_OfOne):
    """The expected improvement on `level`."""

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        ((mean, sigma),) = moments
        value, by_gain, by_sigma = log_improvement(self.level - mean, sigma)
        return value, [(-by_gain, by_sigma)]


@dataclass(frozen=True)
class Chance(_OfOne):
    """The probability that a noisy result is below `level`, to the power `weight`."""

    noise: float
    weight: float = 1
    side: float = 1  # −1 for above

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        ((mean, sigma),) = moments
        spread = np.sqrt(sigma**2 + self.noise)
        z = np.maximum(self.side * (self.level - mean) / spread, -1e5)
        value = log_ndtr(z)
        by_z = self.weight * np.exp(-(z**2) / 2 - value) / (np.sqrt(2 * np.pi) * spread)
        return self.weight * value, [(-self.side * by_z, -by_z * z * sigma / spread)]

    def at(self, X: np.ndarray) -> np.ndarray:
        """The probability itself."""
        mean, sigma = self.model.predict(X)
        return ndtr(self.side * (self.level - mean) / np.sqrt(sigma**2 + self.noise))
