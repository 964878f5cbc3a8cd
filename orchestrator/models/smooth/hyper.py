"""The hyperparameters, as one vector θ in which 0 is the centre of the prior.

θ holds those in `GLOBALS`, and then each axis's deviation in w, in p and in c. None of them depends
on the partition, so θ outlives a change of it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orchestrator.models.smooth.covariance import Scales
from orchestrator.models.smooth.settings import GLOBALS, Deviations, Priors
from orchestrator.models.smooth.warp import Warped, warp

_COUNT = len(GLOBALS)
_SCALARS = GLOBALS[: GLOBALS.index("c")]  # those that are fields of `Scales`
_WIDEST_DEVIATION = 60.0


@dataclass(frozen=True)
class Hyper:
    theta: np.ndarray
    sparse: bool  # which of the two priors it is under
    priors: Priors

    @classmethod
    def centre(cls, priors: Priors, axes: int, *, sparse: bool) -> "Hyper":
        return cls(np.zeros(_COUNT + 3 * axes), sparse, priors)

    @property
    def _centres(self) -> np.ndarray:
        return self.priors.table["sparse" if self.sparse else "dense"]

    @property
    def _axis_prior(self) -> Deviations:
        return self.priors.sparse_axes if self.sparse else self.priors.dense_axes

    @property
    def _axis_scales(self) -> np.ndarray:
        return np.array(self._axis_prior.scales)[:, None]

    @property
    def _deviations(self) -> np.ndarray:
        """(3, axes): the part of θ for w, p and c."""
        return self.theta[_COUNT:].reshape(3, -1)

    def _with_deviations(self, deviations: np.ndarray) -> "Hyper":
        return replace(self, theta=np.concatenate([self.theta[:_COUNT], deviations.ravel()]))

    def _as_theta(self, values: np.ndarray) -> np.ndarray:
        return (values - self._centres) / self.priors.table["unit"]

    @cached_property
    def named(self) -> dict[str, float]:
        """The value of each of `GLOBALS`."""
        values = self._centres + self.priors.table["unit"] * self.theta[:_COUNT]
        return dict(zip(GLOBALS, values.tolist(), strict=True))

    @property
    def noise(self) -> float:
        return float(np.exp(self.named["noise"]))

    def moved(self, **named: float) -> "Hyper":
        """With those of `GLOBALS` at other values, as far as their bounds allow."""
        values = np.array(list((self.named | named).values()))
        values = values.clip(self.priors.table["least"], self.priors.table["most"])
        return replace(self, theta=np.concatenate([self._as_theta(values), self.theta[_COUNT:]]))

    def perturbed(self, rng: np.random.Generator) -> "Hyper":
        """With noise on each axis's weights."""
        sizes = np.array(self._axis_prior.perturbation)[:, None]
        noise = rng.normal(size=self._deviations.shape[1])
        return self._with_deviations(self._deviations + sizes * noise)

    def taking(self, axes: np.ndarray) -> "Hyper":
        """For those of its axes. −1 stands for a new axis, which starts at the prior's centre."""
        padded = np.pad(self._deviations, [(0, 0), (0, 1)])
        return self._with_deviations(padded[:, axes])

    def scales(self, axes: np.ndarray) -> Scales:
        """The covariance function's scales, for columns that belong to those axes."""
        log_w, log_p, log_c = self._axis_scales * self._deviations[:, axes]
        if self.priors.emphasis is not None:
            log_w = log_w + self.priors.emphasis[axes] / 2
        scalars = np.exp([self.named[name] for name in _SCALARS]).tolist()
        w = np.sqrt(_softmax(2 * log_w))
        p = _softmax(log_w + log_p)
        c = np.exp(self.named["c"] + log_c)
        return Scales._make([*scalars, w, p, c])

    def warp(self, gaps: np.ndarray) -> Warped:
        return warp(gaps, self.named["power"], self.named["offset"])

    def bounds(self, least_noise: float) -> list[list[float]]:
        """The least and the greatest value of each entry of θ."""
        least = self.priors.table["least"].copy()
        least[GLOBALS.index("noise")] = least_noise
        bounds = np.full((len(self.theta), 2), [-_WIDEST_DEVIATION, _WIDEST_DEVIATION])
        bounds[:_COUNT, 0] = self._as_theta(least)
        bounds[:_COUNT, 1] = self._as_theta(self.priors.table["most"])
        return bounds.tolist()

    def add_prior(
        self, log_likelihood: float, by_globals: np.ndarray, by_axes: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The log posterior, up to a constant, and its gradient by θ.

        The likelihood's derivatives are by `GLOBALS`, and (3, axes) by log w, log p and log c.
        """
        unit = self.priors.table["unit"]
        spread = self.priors.table["spread"]
        nu = self._axis_prior.freedom
        z = self.theta[:_COUNT] * unit / spread  # these are standard normal
        t = self.theta[_COUNT:]  # and these are Student-t
        log_prior = -z @ z / 2 - (nu + 1) / 2 * np.log1p(t**2 / nu).sum()
        by_z = unit * (by_globals - z / spread)
        by_t = (self._axis_scales * by_axes).ravel() - (nu + 1) * t / (nu + t**2)
        return log_likelihood + log_prior, np.concatenate([by_z, by_t])


def _softmax(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(logs - logs.max(), -60))
    return weights / weights.sum()
