"""Keeps `auto`'s model in step with a study's trials. Importing this loads Numba."""

import math
from dataclasses import replace

import numpy as np

from orchestrator.gp.fitting import Attempt, Data, Hyper, Layout, score_partition
from orchestrator.gp.posterior import Posterior, condition
from orchestrator.gp.warp import relative_gaps
from orchestrator.optimizers.auto.memory import Memory
from orchestrator.optimizers.protocol import Partition, Request

MOST_POINTS = 1_000  # in a model; its cost grows with their cube
_SHORT_FIT, LONG_FIT = 6, 25  # evaluations of the posterior
_SAMPLE = 400  # results that set the hyperparameters, where `auto` has left none
_SOME_NOISE, _MUCH_NOISE = 1e-4, 0.05  # as shares of the results' variance
_ROUGH = 2.5  # log of the Matérn kernel's `ard`: a length scale of a seventh of the ranges


def subset(points: np.ndarray, usable: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """All usable trials or, if too many, the latest, the nearest and an even draw of the rest."""
    rows = np.flatnonzero(usable)
    if len(rows) <= MOST_POINTS:
        return rows
    earlier, latest = np.split(rows, [-MOST_POINTS // 10])
    distances = np.square(points[earlier] - centre).sum(1)
    near, far = np.split(earlier[np.argsort(distances, kind="stable")], [MOST_POINTS * 6 // 10])
    drawn = np.linspace(0, len(far) - 1, MOST_POINTS - len(near) - len(latest), dtype=int)
    return np.sort(np.r_[near, far[drawn], latest])


class Surrogate:
    """The model of a request's finished trials. Its methods update `memory` and `partition`."""

    def __init__(self, request: Request) -> None:
        self.request, self.domain, self.partition = request, request.space.domain, request.partition
        self.memory = Memory.load(request.state, request.space)
        leader = request.points[np.nanargmin(request.losses)]
        self.rows = subset(request.points, request.done, leader)
        self.X = request.points[self.rows]
        self.data = Data(self.X, relative_gaps(request.losses[self.rows]))

    @classmethod
    def of(cls, request: Request, *, own: bool) -> "Surrogate":
        """A fitted one, for analysis. `own` says that the request's state is `auto`'s."""
        if own and (surrogate := cls(request)).memory.hyper:
            return surrogate
        alone = [[axis] for axis in range(request.space.domain.axes)]
        surrogate = cls(replace(request, state={}, partition=alone))
        rows = np.random.default_rng(0).permutation(len(surrogate.X))[:_SAMPLE]
        sample = Data(surrogate.X[rows], surrogate.data.gaps[rows])
        surrogate.memory.hyper = surrogate.fit(None, sample)
        return surrogate

    @property
    def hyper(self) -> Hyper:
        return self.memory.hyper or Hyper.prior(self.domain.axes, sparse=False)

    def layout(self, partition: Partition | None = None) -> Layout:
        groups = list(map(self.domain.columns, partition or self.partition))
        return Layout.of(groups, self.domain.axis_of)

    def y(self) -> np.ndarray:
        return self.hyper.warped(self.data.gaps)

    def posterior(self) -> Posterior:
        return condition(self.X, self.y(), self.hyper, self.layout())

    def as_losses(self, y: np.ndarray) -> np.ndarray:
        """Undoes the warp, and goes on in a straight line past the observed losses."""
        known, losses = np.sort(self.y()), np.sort(self.request.losses[self.rows])
        ends, inner = [0, -1], np.searchsorted(known, known[[0, -1]] + [0.05, -0.05]) - [0, 1]
        beyond = np.minimum(y - known[0], 0), np.maximum(y - known[-1], 0)
        with np.errstate(over="ignore", invalid="ignore"):
            slopes = (losses[ends] - losses[inner]) / (known[ends] - known[inner])
            return np.interp(y, known, losses) + np.nan_to_num(np.tensordot(slopes, beyond, 1))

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
