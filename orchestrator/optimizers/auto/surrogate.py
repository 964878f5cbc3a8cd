"""Keeps `auto`'s model in step with a study's trials. Importing this loads Numba."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orchestrator.models.smooth.fitting import Attempt, Data, Hyper, Layout, score_partition
from orchestrator.models.smooth.posterior import Posterior, condition
from orchestrator.models.smooth.warp import relative_gaps
from orchestrator.optimizers.auto import memory
from orchestrator.optimizers.protocol import Partition, Request

MOST_POINTS = 1_000  # in a model; its cost grows with their cube
_SHORT_FIT, LONG_FIT = 6, 25  # evaluations of the posterior
_SAMPLE = 400  # results that set the hyperparameters, where `auto` has left none
_SOME_NOISE, _MUCH_NOISE = 1e-4, 0.05  # as shares of the results' variance
_FAR = 100  # standard deviations: a limit further out than that is as good as there
_ROUGH = 2.5  # log of the Matérn kernel's `ard`: a length scale of a seventh of the ranges


def subset(request: Request, usable: np.ndarray) -> np.ndarray:
    """All usable trials or, if too many, the latest, the nearest and an even draw of the rest.

    Near means to the best trial or, with several objectives, to the front.
    """
    rows = np.flatnonzero(usable)
    if len(rows) <= MOST_POINTS:
        return rows
    earlier, latest = np.split(rows, [-MOST_POINTS // 10])
    distances = request.losses[earlier]
    if len(request.scores.worst) == 1:
        leader = request.points[np.nanargmin(request.losses)]
        distances = np.square(request.points[earlier] - leader).sum(1)
    near, far = np.split(earlier[np.argsort(distances, kind="stable")], [MOST_POINTS * 6 // 10])
    drawn = np.linspace(0, len(far) - 1, MOST_POINTS - len(near) - len(latest), dtype=int)
    return np.sort(np.r_[near, far[drawn], latest])


def _extended(x: np.ndarray, xs: np.ndarray, ys: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Interpolates, and goes on past each end along its line to the point `inner`."""
    beyond = np.minimum(x - xs[0], 0), np.maximum(x - xs[-1], 0)
    with np.errstate(all="ignore"):
        slopes = (ys[[0, -1]] - ys[inner]) / (xs[[0, -1]] - xs[inner])
        return np.interp(x, xs, ys) + np.nan_to_num(np.tensordot(slopes, beyond, 1))


class Surrogate:
    """The model of one outcome. Its methods update `memory` and `partition`."""

    def __init__(self, request: Request, column: int = 0) -> None:
        self.request, self.domain, self.column = request, request.space.domain, column
        self.memory, self.partition = memory.load(request, column)
        self.rows = subset(request, ~np.isnan(request.scores.losses[:, column]))
        self.X, self.losses = request.points[self.rows], request.scores.losses[self.rows, column]
        self.data = Data(self.X, relative_gaps(self.losses))
        if request.errors is not None and self.data.gaps.any():
            self.data = replace(
                self.data, least_noise=self._measured_noise(request.errors[self.rows, column])
            )
        self.model: Posterior  # once it is up to date

    def _measured_noise(self, errors: np.ndarray) -> float:
        """The log of a variance that the noise surely has, by the spread of the trials' repeats."""
        y, losses, _ = self._warp()
        low, high = (np.interp(self.losses + side * errors, losses, y) for side in (-1, 1))
        variances = np.square((high - low) / 2)[~np.isnan(errors)]
        least = np.median(variances) / 2 if len(variances) else 0
        return float(np.clip(np.log(least + 1e-300), self.data.least_noise, 0))

    @classmethod
    def of(cls, request: Request, column: int, *, own: bool) -> "Surrogate":
        """A fitted one, for analysis. `own` says that the request's state is `auto`'s."""
        if not (own and (surrogate := cls(request, column)).memory.hyper):
            alone = [[axis] for axis in range(request.space.domain.axes)]
            surrogate = cls(replace(request, state={}, partition=alone), column)
            surrogate.memory.hyper = surrogate.fit(None, surrogate.sample(_SAMPLE))
        surrogate.model = surrogate.posterior()
        return surrogate

    @property
    def is_objective(self) -> bool:
        return self.column < len(self.request.scores.worst)

    @property
    def hyper(self) -> Hyper:
        return self.memory.hyper or Hyper.prior(self.domain.axes, sparse=False)

    def sample(self, size: int) -> Data:
        """Its data or, if they are more than that, an even draw."""
        if len(self.X) <= size:
            return self.data
        rows = np.linspace(0, len(self.X) - 1, size, dtype=int)
        return replace(self.data, X=self.X[rows], gaps=self.data.gaps[rows])

    def layout(self, partition: Partition | None = None) -> Layout:
        groups = list(map(self.domain.columns, partition or self.partition))
        return Layout.of(groups, self.domain.axis_of)

    def y(self) -> np.ndarray:
        return self.hyper.warped(self.data.gaps)

    def posterior(self) -> Posterior:
        return condition(self.X, self.y(), self.hyper, self.layout())

    def _warp(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observed y and losses in order, and a place a little in from each end."""
        y = np.sort(self.y())
        return y, np.sort(self.losses), np.searchsorted(y, y[[0, -1]] + [0.05, -0.05]) - [0, 1]

    def as_losses(self, y: np.ndarray) -> np.ndarray:
        """Undoes the warp, and goes on in a straight line past the observed losses."""
        return _extended(y, *self._warp())

    def as_y(self, loss: float) -> float:
        y, losses, inner = self._warp()
        return float(_extended(np.array(loss), losses, y, inner).clip(-_FAR, _FAR))

    def limits(self) -> Iterator[tuple[int, float]]:
        """The side of each, 1 for an upper one, and its level in y.

        Where results lie exactly on a limit, as with `errors <= 0`, the level is halfway to the
        first that breaks it. Otherwise the model would give them an even chance.
        """
        for side, bound in zip((-1, 1), self.request.scores.bounds[:, self.column], strict=True):
            beyond = side * (self.losses - bound)
            if (np.abs(beyond) <= np.spacing(abs(bound))).sum() > 1 and np.isfinite(bound):
                kept, broken = side * self.y()[beyond <= 0], side * self.y()[beyond > 0]
                if len(kept) and len(broken):
                    yield side, side * (kept.max() + broken.min()) / 2
                    continue
            if np.isfinite(bound):
                yield side, self.as_y(bound)

    def fit(self, last: Hyper | None, data: Data, *, sparse: bool = False) -> Hyper:
        """A few steps from the last fit, or more from the prior."""
        start = last or Hyper.prior(self.domain.axes, sparse=sparse)
        attempt = Attempt(self.layout(), start, _SHORT_FIT if last else LONG_FIT)
        ((score, hyper),) = self.request.fan_out(score_partition, data, [attempt])
        if score == -math.inf:
            raise np.linalg.LinAlgError("the fit found no usable covariance")
        return hyper

    def is_noisy(self) -> bool:
        """Whether the noise is above 1% of the results' spread."""
        return self.hyper.noise > _SOME_NOISE

    def is_rough(self) -> bool:
        """Whether what is not additive changes within about a seventh of the ranges."""
        return self.hyper.named["ard"] > _ROUGH

    def may_be_rough(self) -> bool:
        """Whether it sees much noise, which is how roughness looks until points lie close."""
        return self.hyper.noise > _MUCH_NOISE

    def relevance(self) -> np.ndarray:
        return self.hyper.scales(self.domain.axis_of).relevance()

    def results_per_parameter(self) -> float:
        """Results for each column that matters, counting at least twelve of those."""
        return float(self.request.done.sum() * min(np.square(self.relevance()).sum(), 1 / 12))
