"""Keeps `auto`'s model in step with a study's trials. Importing this loads Numba."""

import math
from dataclasses import replace

import numpy as np

from orchestrator.gp.decomposition import Screen, screen_pairs
from orchestrator.gp.fitting import Attempt, Data, Hyper, Layout, score_partition
from orchestrator.gp.posterior import Posterior, condition
from orchestrator.gp.warp import relative_gaps
from orchestrator.optimizers.auto.memory import Memory
from orchestrator.optimizers.groups import canonical
from orchestrator.optimizers.protocol import Partition, Request

MOST_POINTS = 1_000  # in a model; its cost grows with their cube
_SHORT_FIT, _LONG_FIT = 6, 25  # evaluations of the posterior
_SAMPLE = 400  # results that set the hyperparameters, where `auto` has left none
ENOUGH_FOR_PAIRS = 2.5  # as `Surrogate.depth`; each column's own terms take about two results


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
        self.data = Data(2 * self.X - 1, relative_gaps(request.losses[self.rows]))

    @classmethod
    def of(cls, request: Request, *, own: bool) -> "Surrogate":
        """A fitted one, for analysis. `own` says that the request's state is `auto`'s."""
        if own and (surrogate := cls(request)).memory.hyper:
            return surrogate
        alone = [[axis] for axis in range(request.space.domain.axes)]
        surrogate = cls(replace(request, state={}, partition=alone))
        rows = np.random.default_rng(0).permutation(len(surrogate.X))[:_SAMPLE]
        sample = Data(surrogate.data.U[rows], surrogate.data.gaps[rows])
        surrogate.memory.hyper = surrogate.fit(None, sample)
        return surrogate

    @property
    def hyper(self) -> Hyper:
        return self.memory.hyper or Hyper.prior(self.domain.dim, sparse=False)

    def _columns(self, partition: Partition) -> list[list[int]]:
        return list(map(self.domain.columns, partition))

    def layout(self) -> Layout:
        return Layout.of(self._columns(self.partition))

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
        start = last or Hyper.prior(self.domain.dim, sparse=sparse)
        attempt = Attempt(self._columns(self.partition), start, _SHORT_FIT if last else _LONG_FIT)
        ((score, hyper),) = self.request.fan_out(score_partition, data, [attempt])
        if score == -math.inf:
            raise np.linalg.LinAlgError("the fit found no usable covariance")
        return hyper

    def revise(self, fixed: Partition, free: list[int], largest: int, seed: int) -> None:
        """Chooses the prior, fits rival partitions side by side, and keeps the most probable."""
        current, hyper = self.partition, self._better_prior()
        rivals = [(current, hyper)]
        self.memory.revisions += 1
        if self.memory.revisions % 2 == 0:  # a warm fit can linger in an outdated mode
            rivals.append((current, Hyper.prior(self.domain.dim, sparse=hyper.sparse)))
        if self.may_be_rough():
            rivals.append((current, hyper.moved(ard=5, matern=0, noise=-6)))
        if self.depth() >= ENOUGH_FOR_PAIRS and len(free) > 1 and largest > 1:
            for groups, start in self._proposals(hyper, free, largest, seed):
                partition = canonical(fixed + groups + [[a] for a in set(free).difference(*groups)])
                if all(partition != other for other, _ in rivals):
                    rivals.append((partition, start))
        other = current, Hyper.prior(self.domain.dim, sparse=not hyper.sparse)
        attempts = [Attempt(self._columns(p), start, _LONG_FIT) for p, start in [*rivals, other]]
        *fits, (_, other_fit) = self.request.fan_out(score_partition, self.data, attempts)
        cost = math.log(self.domain.axes)  # of naming the group that an axis joins
        totals = [fit[0] + cost * len(p) for fit, (p, _) in zip(fits, rivals, strict=True)]
        best = int(np.argmax(totals))
        if totals[best] == -math.inf:
            raise np.linalg.LinAlgError("no fit found a usable covariance")
        both = sorted([fits[best][1], other_fit], key=lambda fit: fit.sparse)
        self.partition, self.memory.hyper = rivals[best][0], fits[best][1]
        self.memory.priors, self.memory.priors_saw = both, int(self.rows[-1])

    def _proposals(
        self, hyper: Hyper, free: list[int], largest: int, seed: int
    ) -> list[tuple[Partition, Hyper]]:
        """Groups to try, each with the start of its fit.

        New groups start with the joint terms turned down, for those hold what they would explain.
        """
        axis_of = np.where(np.isin(self.domain.axis_of, free), self.domain.axis_of, -1)
        screens = [Screen(hyper, axis_of, largest, seed, exact) for exact in (True, False)]
        exact, tolerant = self.request.fan_out(screen_pairs, self.data, screens)
        bare = Hyper.prior(self.domain.dim, sparse=hyper.sparse)
        bare = bare.moved(quadratic=1, linear=1, rq=-6, polynomial=-6, matern=-6, noise=-12)
        eager = hyper.moved(
            polynomial=hyper.named["polynomial"] - 2, matern=hyper.named["matern"] - 1
        )
        return [([], hyper), (exact, bare), (tolerant, eager)]

    def is_noisy(self) -> bool:
        """Whether the noise is above 1% of the results' spread."""
        return self.hyper.noise > 1e-4

    def is_rough(self) -> bool:
        """Whether what is not additive changes within about a seventh of the ranges."""
        return self.hyper.named["ard"] > 2.5

    def may_be_rough(self) -> bool:
        """Whether it sees much noise, which is how roughness looks until points lie close."""
        return self.hyper.noise > 0.05

    def relevance(self) -> np.ndarray:
        return self.hyper.scales(np.arange(self.domain.dim)).relevance()

    def depth(self) -> float:
        """Results for each column that matters, counting at least twelve of those."""
        return float(self.request.done.sum() * min(np.square(self.relevance()).sum(), 1 / 12))

    def _better_prior(self) -> Hyper:
        """Each prior's last fit is judged on the trials since, which it never saw."""
        memory, hyper, y = self.memory, self.hyper, self.y()
        unseen = int((self.rows > memory.priors_saw).sum())
        if not memory.priors or unseen < 2:
            return hyper
        models = (condition(self.X, y, fit, self.layout()) for fit in memory.priors)
        dense, sparse = (model.prequential_likelihood(y, unseen) for model in models)
        lead = memory.sparse_lead = 0.6 * memory.sparse_lead + sparse - dense
        return hyper if hyper.sparse == (lead > 0) else memory.priors[lead > 0]
