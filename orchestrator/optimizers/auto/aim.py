"""What a trial should gain: the terms of its acquisition, and the point that it starts from."""

from dataclasses import dataclass, replace

import numpy as np

from orchestrator.acquisition.hypervolume import HypervolumeImprovement
from orchestrator.acquisition.search import total
from orchestrator.acquisition.terms import Chance, Improvement, Term
from orchestrator.models.smooth.posterior import Posterior, condition
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Request
from orchestrator.problem.scores import unbeaten

_RECENT = 10  # results by which the model's error is judged
_PERTURBED = 0.7  # the share of trials with perturbed weights, among options or under a poor model
_POOR = 0.15  # its typical error on the latest results, in standard deviations
_STALL = 8  # results without a gain, after which only a large one counts
_PLATEAU = 0.02  # standard deviations: among options, a smaller gain is a plateau's slope
_MARGIN = 0.05, 1.2  # ξ of the expected improvement, when it is used, in standard deviations
_BELIEVER_SIGMAS = 0.7  # above the mean; at 0, parallel trials crowd together
_BELIEVED = 200  # pending or failed points in the model, at most
_FRONT = {2: 500, 3: 150, 4: 60}  # points that bound the boxes, at most, by number of objectives
_BEYOND = 0.3  # the reference point past the front: a share of its range, or at least of a σ
_DARING = 0.5  # on each σ: filling in a front explores enough, and full σ draws it to the corners
_CLEARANCE = 1.5  # σ of the noise: every third trial looks where reruns would meet the limits too
_SCOUTS, _SCOUT_STEP = 128, 0.15  # neighbours of the front, which show where to start


def log_uniform(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))


@dataclass(frozen=True)
class _Belief:
    """One outcome, as this trial's search sees it."""

    surrogate: Surrogate
    model: Posterior
    means: np.ndarray  # for each trial; NaN where it is not in the model

    @classmethod
    def of(cls, surrogate: Surrogate, rng: np.random.Generator) -> "_Belief":
        request, model, hyper = surrogate.request, surrogate.model, surrogate.hyper
        X, y, means = surrogate.X, surrogate.y(), np.full(len(request.points), np.nan)
        means[surrogate.rows] = model.fitted
        error = np.median(np.abs(model.factor.leave_one_out()[0][-_RECENT:]))
        share = _PERTURBED * (1 if error > _POOR else surrogate.domain.discrete_share)
        if surrogate.is_objective and rng.random() < share:
            # A fit is too sure of which parameters matter. This is Thompson sampling of that.
            hyper = hyper.perturbed(rng)
        if len(unknown := np.flatnonzero(request.pending | request.failed)[-_BELIEVED:]):
            # A kriging believer, a little worse than the mean at pending and failed points, leaves
            # nothing to gain there.
            means[unknown], sigma = model.predict(request.points[unknown])
            believed = means[unknown] + _BELIEVER_SIGMAS * sigma * surrogate.is_objective
            X, y = np.vstack([X, request.points[unknown]]), np.r_[y, believed]
        if len(unknown) or hyper is not surrogate.hyper:
            model = condition(X, y, hyper, model.layout, exact=len(unknown))
        return cls(surrogate, model, means)


@dataclass(frozen=True)
class Aim:
    """An expected gain in the objectives, times the chance of meeting each limit."""

    terms: list[Term]
    base: np.ndarray

    @classmethod
    def of(cls, surrogates: list[Surrogate], safe: np.ndarray, rng: np.random.Generator) -> "Aim":
        """`safe` marks the trials that the search may start from."""
        request, beliefs = surrogates[0].request, [_Belief.of(own, rng) for own in surrogates]
        chances: list[Term] = []
        within = ~np.isnan([belief.means for belief in beliefs]).any(0)
        feasible = request.scores.feasible & safe & within
        for belief in beliefs:
            for side, level in belief.surrogate.limits():
                if belief.surrogate.is_noisy() and len(request.points) % 3 == 0:
                    level -= side * _CLEARANCE * belief.surrogate.hyper.noise**0.5
                chances.append(Chance(belief.model, level, 0, side=side))
                within &= side * (level - belief.means) >= 0
        held = feasible & within if (feasible & within).any() else feasible  # not by luck alone
        objectives = [belief for belief in beliefs if belief.surrogate.is_objective]
        if not objectives:  # they have been constant so far
            return cls(chances, request.points[_nearest(request, safe)])

        means = np.array([belief.means for belief in objectives]).T
        reached = means[held | (request.pending & within)]  # a pending trial raises the bar too
        starts = np.flatnonzero(held)[unbeaten(means[held])]
        bases = request.points[starts if len(starts) else [_nearest(request, safe)]]
        if len(objectives) == 1:
            best = reached.min() if len(reached) else np.nanmax(means)
            gain = Improvement(objectives[0].model, best - _margin(objectives[0].surrogate, rng))
            return cls([gain, *chances], bases[0])
        terms = [_hypervolume(objectives, reached, rng), *chances]
        return cls(terms, _most_open(terms, bases, request, rng))


def _nearest(request: Request, safe: np.ndarray) -> int:
    """The trial that is nearest to feasible."""
    return int(np.where(safe & request.done, request.losses, np.inf).argmin())


def _margin(surrogate: Surrogate, rng: np.random.Generator) -> float:
    """When the search stalls, small gains would hold it in a local optimum."""
    request = surrogate.request
    y = np.where(request.scores.feasible[surrogate.rows], surrogate.y(), np.inf)
    level = y.min() + _PLATEAU * surrogate.domain.discrete_share
    stalled = y.min() < np.inf and len(y) - 1 - np.argmax(y <= level) >= _STALL
    if surrogate.is_rough() or (stalled and len(request.points) % 2):
        return log_uniform(_MARGIN, rng)
    return 0.0


def _hypervolume(objectives: list[_Belief], reached: np.ndarray, rng: np.random.Generator) -> Term:
    """In the models' own units, so that the user's do not matter."""
    front, ends = reached[unbeaten(reached)], []
    for belief, own in zip(objectives, front.T, strict=True):
        surrogate, y = belief.surrogate, belief.surrogate.y()
        if (worst := surrogate.request.scores.worst[surrogate.column]) < np.inf:
            reference = surrogate.as_y(worst)
        else:
            reference = own.max() + _BEYOND * max(np.ptp(own), 1) if len(own) else y.max()
        # A least value that recurs is probably a floor, such as a size of 0. A smooth model would
        # promise values below it for ever. The more often it recurs, the less that is believed.
        floored = rng.random() > 1 / np.square((y == y.min()).sum()) and reference > y.min()
        ends.append((own.min(initial=y.min()) - 1e-6 if floored else -np.inf, reference))
    floor, ceiling = np.array(ends).T
    front = rng.permutation(front[(front < ceiling).all(1)])[: _FRONT[len(objectives)]]
    models = [belief.model for belief in objectives]
    return replace(HypervolumeImprovement.over(models, front, floor, ceiling), daring=_DARING)


def _most_open(
    terms: list[Term], front: np.ndarray, request: Request, rng: np.random.Generator
) -> np.ndarray:
    """The point of the front near which most is to be gained, by moves of about two parameters."""
    domain, parents = request.space.domain, rng.integers(len(front), size=_SCOUTS)
    changed = (rng.random((_SCOUTS, domain.axes)) < 2 / domain.axes)[:, domain.axis_of]
    steps = np.where(domain.smooth, _SCOUT_STEP, 1) * rng.normal(size=changed.shape)
    return front[parents[total(terms, domain.snap(front[parents] + changed * steps)).argmax()]]
