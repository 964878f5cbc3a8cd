"""Keeps `auto`'s model in step with a study's trials. Importing this loads Numba."""

import math
from typing import Any

import numpy as np

from orchestrator.core.auto.fitting import Attempt, Data, Hyper, Layout, score_partition
from orchestrator.core.auto.posterior import Posterior, condition
from orchestrator.core.auto.screen import Screen, screen_pairs
from orchestrator.core.auto.warp import rise
from orchestrator.optimizers.groups import canonical
from orchestrator.optimizers.protocol import Partition, Request

MOST_POINTS = 1_000  # in a model; its cost grows with their cube
_SHORT_FIT, _LONG_FIT = 6, 25  # evaluations of the posterior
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


def _stored(hyper: Hyper) -> dict[str, Any]:
    return {"theta": hyper.theta.tolist(), "sparse": hyper.sparse}


def _loaded(stored: dict[str, Any]) -> Hyper:
    return Hyper(np.array(stored["theta"]), stored["sparse"])


class Surrogate:
    """The model of a request's finished trials. Its methods update `state`, a copy."""

    def __init__(self, request: Request) -> None:
        self.request, self.domain, self.state = request, request.space.domain, dict(request.state)
        leader = request.points[np.nanargmin(request.losses)]
        self.rows = subset(request.points, request.done, leader)
        self.X = request.points[self.rows]
        self.data = Data(2 * self.X - 1, rise(request.losses[self.rows]))

    def hyper(self, key: str = "hyper") -> Hyper:
        if key in self.state:
            return _loaded(self.state[key])
        return Hyper.prior(self.domain.dim, sparse=key != "hyper")

    def _columns(self, partition: Partition) -> list[list[int]]:
        return list(map(self.domain.columns, partition))

    def layout(self) -> Layout:
        return Layout.of(self._columns(self.state["partition"]))

    def y(self) -> np.ndarray:
        return self.hyper().warped(self.data.rises)

    def posterior(self) -> Posterior:
        return condition(self.X, self.y(), self.hyper(), self.layout())

    def as_losses(self, y: np.ndarray) -> np.ndarray:
        """Undoes the warp, and goes on in a straight line past the observed losses."""
        known, losses = np.sort(self.y()), np.sort(self.request.losses[self.rows])
        ends, inner = [0, -1], np.searchsorted(known, known[[0, -1]] + [0.05, -0.05]) - [0, 1]
        beyond = np.minimum(y - known[0], 0), np.maximum(y - known[-1], 0)
        with np.errstate(over="ignore", invalid="ignore"):
            slopes = (losses[ends] - losses[inner]) / (known[ends] - known[inner])
            return np.interp(y, known, losses) + np.nan_to_num(np.tensordot(slopes, beyond, 1))

    def refit(self, key: str = "hyper", data: Data | None = None) -> None:
        steps = _SHORT_FIT if key in self.state else _LONG_FIT
        attempt = Attempt(self._columns(self.state["partition"]), self.hyper(key), steps)
        ((score, hyper),) = self.request.fan_out(score_partition, data or self.data, [attempt])
        if score == -math.inf:
            raise np.linalg.LinAlgError("the fit found no usable covariance")
        self.state[key] = _stored(hyper)

    def revise(self, fixed: Partition, free: list[int], largest: int, seed: int) -> None:
        """Chooses the prior, fits rival partitions side by side, and keeps the most probable."""
        current, hyper = self.state["partition"], self._better_prior()
        rivals = [(current, hyper)]
        self.state["revisions"] = self.state.get("revisions", 0) + 1
        if self.state["revisions"] % 2 == 0:  # a warm fit can linger in an outdated mode
            rivals.append((current, Hyper.prior(self.domain.dim, sparse=hyper.sparse)))
        if self.may_be_rough():
            rivals.append((current, hyper.moved(reach=5, rest=0, noise=-6)))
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
        self.state.update(partition=rivals[best][0], hyper=_stored(fits[best][1]))
        self.state.update(priors=list(map(_stored, both)), priors_saw=int(self.rows[-1]))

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
        bare = bare.moved(curve=1, slope=1, wiggle=-6, twist=-6, rest=-6, noise=-12)
        eager = hyper.moved(twist=hyper.named["twist"] - 2, rest=hyper.named["rest"] - 1)
        return [([], hyper), (exact, bare), (tolerant, eager)]

    def is_noisy(self) -> bool:
        """Whether the noise is above 1% of the results' spread."""
        return self.hyper().noise > 1e-4

    def is_rough(self) -> bool:
        """Whether what is not additive changes within about a seventh of the ranges."""
        return self.hyper().named["reach"] > 2.5

    def may_be_rough(self) -> bool:
        """Whether it sees much noise, which is how roughness looks until points lie close."""
        return self.hyper().noise > 0.05

    def relevance(self) -> np.ndarray:
        return self.hyper().scales(np.arange(self.domain.dim)).relevance()

    def depth(self) -> float:
        """Results for each column that matters, counting at least twelve of those."""
        return float(self.request.done.sum() * min(np.square(self.relevance()).sum(), 1 / 12))

    def _better_prior(self) -> Hyper:
        """Each prior's last fit is judged on the trials since, which it never saw."""
        hyper = self.hyper()
        unseen = int((self.rows > self.state.get("priors_saw", math.inf)).sum())
        if unseen < 2:
            return hyper
        fits = list(map(_loaded, self.state["priors"]))
        y, layout = self.y(), self.layout()
        dense, sparse = (condition(self.X, y, fit, layout).foresight(y, unseen) for fit in fits)
        lead = self.state["sparse_lead"] = 0.6 * self.state.get("sparse_lead", 0) + sparse - dense
        return hyper if hyper.sparse == (lead > 0) else fits[lead > 0]
