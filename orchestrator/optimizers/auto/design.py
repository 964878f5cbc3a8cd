"""The start-up design: a covering design, in which each parameter visits its whole range.

A parameter's strata are its options, the values of a short grid, or else the thirds of its range.
Each trial moves some parameters of the best point to strata that they have not visited.
"""

import math

import numpy as np

from orchestrator.optimizers.protocol import Request
from orchestrator.space.domain import Domain

_INITIAL = 10  # trials before the first model, as in the paper
_DEADLINE = 28  # until this trial, every second one goes on visiting any strata that are left
_THIRDS = 3  # so that the middle and both ends are seen
_VISITED, _FAILED = 1, 0.5  # a failure is half a visit, since another parameter may have caused it
_LEAST = 3  # parameters that a trial moves to another stratum
_RADIUS = 0.15  # of each range: the local sample that gives the model its first slopes
_SHARE = 0.4  # of the discrete parameters, which the second trial changes
_BOLDER, _SHYER = 2.0, 0.6  # factors on that share, after a gain and after a loss


def design_point(request: Request, *, modelled: bool) -> np.ndarray | None:
    """None when it is the model's turn. `modelled` says that the results can be modelled."""
    domain, rng = request.space.domain, request.rng()
    alive = np.flatnonzero(request.done | request.pending)
    spent = len(alive) + int(request.failed.sum())
    waiting = request.pending.any() and not modelled and spent < _DEADLINE
    initial = spent < _INITIAL or waiting
    if not spent:
        return np.full(domain.dim, 0.5)
    if modelled and not initial and (spent >= _DEADLINE or spent % 2):
        return None
    visits, strata = _visits(request)
    if not len(alive) or not (modelled or initial):  # nothing to stay near: a Latin hypercube
        return _least_visited(domain, visits, strata, rng)

    base = request.points[_leader(request) if request.done.any() else alive[0]]
    turns = max(_INITIAL - spent, 0) + math.ceil((_DEADLINE - max(spent, _INITIAL)) / 2)
    unvisited = np.minimum((visits < _VISITED).sum(1), turns)
    if not initial and not unvisited.any():
        return None
    count = max(math.ceil(unvisited.sum() / turns), _LEAST)
    moving = np.argsort(np.argsort(-unvisited - rng.random(domain.axes))) < count
    needed = moving & (unvisited > 0)
    visits[np.arange(domain.axes), domain.level_of(base[None], strata)[0]] += (
        _FAILED / 2
    )  # it moves
    if initial:
        moving |= (domain.levels > 0) & (rng.random(domain.axes) < _mutation_rate(request))
        centre = request.points[alive[0]].clip(_RADIUS, 1 - _RADIUS)
        base = np.where(domain.smooth, centre + rng.uniform(-_RADIUS, _RADIUS, domain.dim), base)
    point = np.where(moving[domain.axis_of], _least_visited(domain, visits, strata, rng), base)
    return domain.activated(point, needed, rng)


def _leader(request: Request) -> int:
    """The best trial. The points of a front take turns."""
    best = np.flatnonzero(request.losses == np.nanmin(request.losses))
    return int(best[len(request.points) % len(best) if request.scores.worst[1:].size else 0])


def _least_visited(
    domain: Domain, visits: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    level = (visits + _FAILED / 4 * rng.random(visits.shape)).argmin(1)  # ties fall at random
    return domain.at_level(level[None], strata, rng.random((1, domain.axes)))[0]


def _visits(request: Request) -> tuple[np.ndarray, np.ndarray]:
    """(axes, strata): how often each was tried, with ∞ for padding; and each axis's strata."""
    domain = request.space.domain
    strata = np.where(domain.levels > 0, domain.levels, _THIRDS)
    visits = np.where(np.arange(strata.max()) < strata[:, None], 0.0, np.inf)
    trial, axis = np.nonzero(domain.active(request.points))
    weights = np.where(request.done | request.pending, 1, _FAILED * request.failed)
    np.add.at(visits, (axis, domain.level_of(request.points, strata)[trial, axis]), weights[trial])
    return visits, strata


def _mutation_rate(request: Request) -> float:
    """A success rule, as in evolution strategies: good defaults soon make the steps small."""
    losses = request.losses[request.done | request.failed]
    gains = losses[1:] <= np.fmin.accumulate(losses)[:-1]
    return min(_SHARE * float(np.where(gains, _BOLDER, _SHYER).prod()), 1)
