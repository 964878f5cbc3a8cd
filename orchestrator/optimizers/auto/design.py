"""The start-up design: a covering design, in which each parameter visits its whole range.

A parameter's strata are its options, the values of a short grid, or else the thirds of its range.
Each trial moves some parameters of the best point to strata that they have not visited.
"""

import math

import numpy as np

from orchestrator.optimizers.auto.policy import Design
from orchestrator.optimizers.protocol import Request


def design_point(request: Request, settings: Design, *, can_model: bool) -> np.ndarray | None:
    """The design's next point, or None when it is the model's turn."""
    alive = request.done | request.pending
    spent = int(alive.sum() + request.failed.sum())
    if not spent:
        return np.full(request.space.domain.dim, 0.5)

    is_initial = _is_initial(request, settings, spent, can_model=can_model)
    if not is_initial:
        if not can_model:
            return _Coverage(request, settings).anywhere()
        if spent >= settings.deadline or spent % 2 == 1:
            return None
    if not alive.any():
        return _Coverage(request, settings).anywhere()
    return _Coverage(request, settings).near_leader(spent, is_initial=is_initial)


def _is_initial(request: Request, settings: Design, spent: int, *, can_model: bool) -> bool:
    """Whether the design has every turn. That lasts longer while the first results are awaited."""
    if request.pending.any() and not can_model:
        return spent < max(settings.initial, settings.deadline)
    return spent < settings.initial


class _Coverage:
    """How often each stratum has been visited, and the points that visit those that are left."""

    def __init__(self, request: Request, settings: Design) -> None:
        self.request = request
        self.settings = settings
        self.domain = request.space.domain
        self.rng = request.rng()
        self.strata = np.where(self.domain.levels > 0, self.domain.levels, settings.strata)
        self.visits = self._count_visits()

    def _count_visits(self) -> np.ndarray:
        """(axes, strata), with ∞ where an axis has fewer strata than others."""
        request = self.request
        exists = np.arange(self.strata.max()) < self.strata[:, None]
        visits = np.where(exists, 0.0, np.inf)
        weights = np.where(request.failed, self.settings.failed_visit, 0.0)
        weights[request.done | request.pending] = 1
        trials, axes = np.nonzero(self.domain.active(request.points))
        levels = self.domain.level_of(request.points, self.strata)[trials, axes]
        np.add.at(visits, (axes, levels), weights[trials])
        return visits

    def anywhere(self) -> np.ndarray:
        """Each axis in its least visited stratum, as in a Latin hypercube."""
        tie_breaks = self.settings.failed_visit / 4 * self.rng.random(self.visits.shape)
        levels = (self.visits + tie_breaks).argmin(1)
        offsets = self.rng.random((1, self.domain.axes))
        return self.domain.at_level(levels[None], self.strata, offsets)[0]

    def near_leader(self, spent: int, *, is_initial: bool) -> np.ndarray | None:
        """The best point with some axes moved. None once the design has nothing left to do."""
        request, domain, settings = self.request, self.domain, self.settings
        turns = self._turns_left(spent)
        unvisited = np.minimum((self.visits < settings.visits).sum(1), turns)
        if not is_initial and not unvisited.any():
            return None

        # Those with most left to visit move, and enough of them to finish by the deadline.
        count = max(math.ceil(unvisited.sum() / turns), settings.least_moved)
        urgency = np.argsort(-unvisited - self.rng.random(domain.axes))
        moving = np.argsort(urgency) < count
        needed = moving & (unvisited > 0)

        # The base's own strata lose any tie, so that an axis which moves does change.
        first = int(np.argmax(request.done | request.pending))
        base = request.points[_leader(request) if request.done.any() else first]
        base_levels = domain.level_of(base[None], self.strata)[0]
        self.visits[np.arange(domain.axes), base_levels] += settings.failed_visit / 2

        if is_initial:
            mutated = self.rng.random(domain.axes) < _mutation_rate(request, settings)
            moving |= mutated & (domain.levels > 0)
            base = np.where(domain.smooth, self._local_sample(request.points[first]), base)
        point = np.where(moving[domain.axis_of], self.anywhere(), base)
        return domain.activated(point, needed, self.rng)

    def _turns_left(self, spent: int) -> int:
        settings = self.settings
        initial_turns = max(settings.initial - spent, 0)
        shared_turns = settings.deadline - max(spent, settings.initial)
        return initial_turns + math.ceil(shared_turns / 2)

    def _local_sample(self, centre: np.ndarray) -> np.ndarray:
        radius = self.settings.radius
        return centre.clip(radius, 1 - radius) + self.rng.uniform(-radius, radius, len(centre))


def _leader(request: Request) -> int:
    """The best trial. The points of a front take turns."""
    best = np.flatnonzero(request.losses == np.nanmin(request.losses))
    if len(request.scores.worst) > 1:
        return int(best[len(request.points) % len(best)])
    return int(best[0])


def _mutation_rate(request: Request, settings: Design) -> float:
    """A success rule, as in evolution strategies: good defaults soon make the steps small."""
    losses = request.losses[request.done | request.failed]
    gained = losses[1:] <= np.fmin.accumulate(losses)[:-1]
    factors = np.where(gained, settings.bolder, settings.shyer)
    return min(settings.mutation * float(factors.prod()), 1)
