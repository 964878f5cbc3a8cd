"""Keeps `auto`'s model in step with a study's trials. Importing this loads Numba."""

import math
import os
from typing import Any

import numpy as np

from orchestrator.core.auto.fitting import Attempt, Data, Hyper, Layout, score_partition
from orchestrator.core.auto.knobs import K
from orchestrator.core.auto.posterior import Posterior, condition
from orchestrator.core.auto.screen import Screen, screen_pairs
from orchestrator.core.auto.warp import rise
from orchestrator.optimizers.groups import canonical
from orchestrator.optimizers.protocol import Partition, Request

MOST_POINTS = 1_000  # in a model; its cost grows with their cube
_SHORT_FIT, _LONG_FIT = K("short", 6), K("long", 25)  # evaluations of the posterior
_SCREEN_FROM = 30  # trials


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
        return Hyper.prior(self.domain.dim, sparse=key != "hyper" or bool(K("force", 0) > 0))

    def _columns(self, partition: Partition) -> list[list[int]]:
        return list(map(self.domain.columns, partition))

    def layout(self) -> Layout:
        return Layout.of(self._columns(self.state["partition"]))

    def y(self) -> np.ndarray:
        return self.hyper().warped(self.data.rises)

    def posterior(self) -> Posterior:
        return condition(self.X, self.y(), self.hyper(), self.layout())

    def as_losses(self, y: np.ndarray) -> np.ndarray:
        """Undoes the warp, within the range of the observed losses."""
        return np.interp(y, np.sort(self.y()), np.sort(self.request.losses[self.rows]))

    def refit(self, key: str = "hyper", data: Data | None = None) -> None:
        steps = _SHORT_FIT if key in self.state else _LONG_FIT
        attempt = Attempt(self._columns(self.state["partition"]), self.hyper(key), steps)
        ((score, hyper),) = self.request.fan_out(score_partition, data or self.data, [attempt])
        if score == -math.inf:
            raise np.linalg.LinAlgError("the fit found no usable covariance")
        self.state[key] = _stored(hyper)

    def revise(self, fixed: Partition, free: list[int], largest: int, seed: int) -> None:
        """Chooses the prior, then fits rival partitions side by side and keeps the most probable."""
        current, hyper = self.state["partition"], self._better_prior()
        rivals = [(current, hyper)]
        if K("cold", 1):
            rivals.append((current, Hyper.prior(self.domain.dim, sparse=hyper.sparse)))
        if len(self.X) >= _SCREEN_FROM and len(free) > 1 and largest > 1 and K("learn", 1):
            axis_of = np.where(np.isin(self.domain.axis_of, free), self.domain.axis_of, -1)
            screens = [Screen(hyper, axis_of, largest, seed, raw) for raw in K("raw", [True])]
            # New groups start with the joint terms turned down: those hold what they would explain.
            named = hyper.named
            eager = hyper.moved(twist=named["twist"] - 2, rest=named["rest"] - 1, power=1)
            for groups in [*self.request.fan_out(screen_pairs, self.data, screens), []]:
                partition = canonical(fixed + groups + [[a] for a in set(free).difference(*groups)])
                if all(partition != other for other, _ in rivals):
                    rivals.append((partition, eager if groups else hyper))
        other = current, Hyper.prior(self.domain.dim, sparse=not hyper.sparse)
        attempts = [Attempt(self._columns(p), start, _LONG_FIT) for p, start in [*rivals, other]]
        *fits, (_, other_fit) = self.request.fan_out(score_partition, self.data, attempts)
        cost = math.log(self.domain.axes)  # of naming the group that an axis joins
        totals = [fit[0] + cost * len(p) for fit, (p, _) in zip(fits, rivals, strict=True)]
        best = int(np.argmax(totals))
        if totals[best] == -math.inf:
            raise np.linalg.LinAlgError("no fit found a usable covariance")
        if os.environ.get("V"):
            print(
                len(self.X),
                f"{np.nanmin(self.request.losses):.4g}",
                "SPARSE" * hyper.sparse,
                round(self.state.get("sparse_lead", 0)),
                best,
                np.round(np.array(totals) - totals[0]),
                [self.domain.axes - len(p) for p, _ in rivals],
                *(f"{k[:3]}={v:.1f}" for k, v in fits[best][1].named.items()),
                self.state.get("share"),
            )
        both = sorted([fits[best][1], other_fit], key=lambda fit: fit.sparse)
        self.state.update(partition=rivals[best][0], hyper=_stored(fits[best][1]))
        self.state.update(priors=list(map(_stored, both)), priors_saw=int(self.rows[-1]))

    def _better_prior(self) -> Hyper:
        """Each prior's last fit is judged on the trials that have come since, which it never saw."""
        hyper, unseen = (
            self.hyper(),
            int((self.rows > self.state.get("priors_saw", math.inf)).sum()),
        )
        if unseen < 2 or K("force", 0):
            return hyper
        fits = list(map(_loaded, self.state["priors"]))
        y, layout = self.y(), self.layout()
        dense, sparse = (condition(self.X, y, fit, layout).foresight(y, unseen) for fit in fits)
        lead = self.state["sparse_lead"] = (
            K("keep", 0.6) * self.state.get("sparse_lead", 0) + sparse - dense
        )
        return hyper if hyper.sparse == (lead > 0) else fits[lead > 0]
