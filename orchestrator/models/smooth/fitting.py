"""The hyperparameters, their priors, and their most probable values.

They form one vector θ, in which 0 is the prior's centre: the entries of `_GLOBAL`, then each
axis's deviation in w, in p and in c. None depends on the partition, so θ outlives a change of it.

There are two priors. The dense one expects all axes to matter about equally, which is what lets
200 points fit 3 D deviations. The sparse one expects a few to matter far more than the others.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from orchestrator.models.linalg import factorise
from orchestrator.models.smooth.covariance import Covariance, Scales
from orchestrator.models.smooth.warp import warp

# Normal priors: dense centre, sparse centre, spread, least and greatest. All logs but the power.
_GLOBAL = {
    "rq": (-1, -4, 3, -20, 8),
    "quadratic": (0, -3, 3, -20, 12),
    "linear": (1, -3, 2, -20, 12),
    "shared": (1, -3, 2, -20, 12),
    "polynomial": (-1, -1, 3, -20, 14),
    "matern": (-1, 0, 3, -20, 8),
    "ard": (0, 0, 1.5, -5, 8),
    "c": (-1, -1, 1.5, -5, 6),
    "noise": (-8, -8, 4, -20, 1),
    "power": (1, 1, 0.15, -1, 2.5),
    "offset": (0, 0, 1, -8, 4),
}
_NAMES = list(_GLOBAL)
_COUNT, _NOISE = len(_NAMES), _NAMES.index("noise")
*_CENTRES, _SPREAD, _LEAST, _MOST = np.array(list(_GLOBAL.values()), dtype=float).T
_UNIT = np.where(np.array(_NAMES) == "power", 0.03, 0.5)  # evens out the curvature in θ
# Student-t priors, dense and sparse: the scales of log w, log p and log c, and the freedom.
_DEVIATIONS = np.array([[0.3, 0.4, 0.3], [0.7, 3.0, 0.3]])[..., None]
_FREEDOM = 2, 4
_PERTURBATIONS = np.array([[2, 1, 0], [1, 0.3, 0]])[..., None]  # in units of those scales
JITTER = 1e-12  # of the prior variance


@dataclass(frozen=True)
class Data:
    X: np.ndarray
    gaps: np.ndarray  # see `warp.relative_gaps`
    least_noise: float = _LEAST[_NOISE]


@dataclass(frozen=True)
class Layout:
    """How the model sees the cube: each group's columns side by side, as u = scale (x − centre)."""

    order: np.ndarray
    starts: np.ndarray
    axis_of: np.ndarray  # this and the next two are in the cube's order
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, groups: list[list[int]], axis_of: np.ndarray) -> "Layout":
        """A range spans 2. A change of option moves by 1, as a switch does."""
        width = np.bincount(axis_of)[axis_of]
        frame = 1 / np.maximum(width, 2), np.where(width > 1, 0.5**0.5, 2)
        return cls(np.concatenate(groups), np.cumsum([0, *map(len, groups)]), axis_of, *frame)

    def centred(self, X: np.ndarray) -> np.ndarray:
        return (self.scale * (X - self.centre))[..., self.order]

    def columns(self, group: int) -> np.ndarray:
        return self.order[self.starts[group] : self.starts[group + 1]]

    @cached_property
    def group_of(self) -> np.ndarray:
        """For each column, in the cube's order."""
        return self.starts.searchsorted(np.argsort(self.order), side="right") - 1


def _softmax(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(logs - logs.max(), -60))
    return weights / weights.sum()


@dataclass(frozen=True)
class Hyper:
    theta: np.ndarray
    sparse: bool

    @classmethod
    def prior(cls, axes: int, *, sparse: bool) -> "Hyper":
        return cls(np.zeros(_COUNT + 3 * axes), sparse)

    @cached_property
    def named(self) -> dict[str, float]:
        values = _CENTRES[self.sparse] + _UNIT * self.theta[:_COUNT]
        return dict(zip(_NAMES, values.tolist(), strict=True))

    def moved(self, **named: float) -> "Hyper":
        values = np.array(list((self.named | named).values())).clip(_LEAST, _MOST)
        theta = np.r_[(values - _CENTRES[self.sparse]) / _UNIT, self.theta[_COUNT:]]
        return replace(self, theta=theta)

    def perturbed(self, rng: np.random.Generator) -> "Hyper":
        """With noise on each axis's weights."""
        own = self.theta[_COUNT:].reshape(3, -1)
        own = own + _PERTURBATIONS[int(self.sparse)] * rng.normal(size=own.shape[1])
        return replace(self, theta=np.r_[self.theta[:_COUNT], own.ravel()])

    def taking(self, axes: np.ndarray) -> "Hyper":
        """For those of its axes. −1 stands for a new one."""
        own = np.pad(self.theta[_COUNT:].reshape(3, -1), [(0, 0), (0, 1)])
        return replace(self, theta=np.r_[self.theta[:_COUNT], own[:, axes].ravel()])

    def scales(self, axes: np.ndarray) -> Scales:
        """For columns that belong to those axes."""
        w, p, c = _DEVIATIONS[int(self.sparse)] * self.theta[_COUNT:].reshape(3, -1)[:, axes]
        shared = np.exp([self.named[name] for name in Scales._fields[:-3]]).tolist()
        own = np.sqrt(_softmax(2 * w)), _softmax(w + p), np.exp(self.named["c"] + c)
        return Scales._make([*shared, *own])

    @property
    def noise(self) -> float:
        return float(np.exp(self.named["noise"]))

    def warped(self, gaps: np.ndarray) -> np.ndarray:
        return warp(gaps, self.named["power"], self.named["offset"]).y


def log_posterior(hyper: Hyper, data: Data, layout: Layout) -> tuple[float, np.ndarray]:
    """Up to a constant, with its gradient by θ."""
    U, scales = layout.centred(data.X), hyper.scales(axes := layout.axis_of[layout.order])
    warped = warp(data.gaps, hyper.named["power"], hyper.named["offset"])
    covariance = Covariance.of(U, layout.starts, scales)
    sums = covariance.sums(U, lower=True)
    K, own = covariance.total(sums, lower=True)
    K.flat[:: len(U) + 1] += hyper.noise + JITTER * own
    factor = factorise(K, warped.y)
    precision = factor.lower_precision()

    by = covariance.by_scales(sums, factor.alpha, precision)
    by_noise = hyper.noise * (factor.alpha @ factor.alpha - precision.trace()) / 2
    by_warp = warped.jacobian_by - warped.y_by @ factor.alpha
    by_global = np.array([*by[:-3], by.c.sum(), by_noise, *by_warp])
    by_p = by.p - scales.p * by.p.sum()
    by_w = by.w - scales.w**2 * by.w.sum() + by_p
    by_own = np.array([np.bincount(axes, by_column) for by_column in (by_w, by_p, by.c)])

    z, t, nu = hyper.theta[:_COUNT] * _UNIT / _SPREAD, hyper.theta[_COUNT:], _FREEDOM[hyper.sparse]
    prior = -z @ z / 2 - (nu + 1) / 2 * np.log1p(t**2 / nu).sum()
    by_t = (_DEVIATIONS[int(hyper.sparse)] * by_own).ravel() - (nu + 1) * t / (nu + t**2)
    gradient = np.concatenate([_UNIT * (by_global - z / _SPREAD), by_t])
    return factor.log_likelihood + warped.log_jacobian + prior, gradient


@dataclass(frozen=True)
class Attempt:
    layout: Layout
    start: Hyper
    steps: int


def score_partition(data: Data, attempt: Attempt) -> tuple[float, Hyper]:
    """The highest log posterior that some steps of L-BFGS reach, and where. −∞ if none works."""
    layout, start = attempt.layout, attempt.start
    best = -np.inf, start

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best
        hyper = replace(start, theta=theta.copy())
        try:
            value, gradient = log_posterior(hyper, data, layout)
        except np.linalg.LinAlgError:
            return 1e10, np.zeros_like(theta)
        if value > best[0]:
            best = value, hyper
        return -value, -gradient

    ends = np.array([_LEAST, _MOST])
    ends[0, _NOISE] = data.least_noise
    bounds = np.full((len(start.theta), 2), [-60.0, 60.0])
    bounds[:_COUNT] = ((ends - _CENTRES[start.sparse]) / _UNIT).T
    options = {"maxfun": attempt.steps, "maxls": 6, "factr": 1e-5 / np.finfo(float).eps}
    fmin_l_bfgs_b(loss, start.theta, bounds=bounds.tolist(), **options)
    return best
