"""What a trial should gain: the terms of its acquisition, and the point that it starts from."""

from dataclasses import dataclass

import numpy as np

from orchestrator.acquisition.hypervolume import HypervolumeImprovement
from orchestrator.acquisition.terms import Improvement, Term, total
from orchestrator.optimizers.auto.belief import Belief
from orchestrator.optimizers.auto.policy import Front
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Request
from orchestrator.problem.scores import unbeaten
from orchestrator.space.domain import Domain


@dataclass(frozen=True)
class Aim:
    """An expected gain in the objectives, times the chance of meeting each limit."""

    terms: list[Term]
    base: np.ndarray


def choose_aim(surrogates: list[Surrogate], safe: np.ndarray, rng: np.random.Generator) -> Aim:
    """`safe` marks the trials that the search may start from."""
    request = surrogates[0].request
    beliefs = [Belief.of(surrogate, rng) for surrogate in surrogates]
    objectives = [belief for belief in beliefs if belief.surrogate.is_objective]
    all_means = np.array([belief.means for belief in beliefs])
    modelled = np.asarray(~np.isnan(all_means).any(0))
    chances, within_limits = _limits(beliefs, modelled)
    if not objectives:  # they have been constant so far
        return Aim(chances, request.points[_nearest_to_feasible(request, safe)])

    # A gain is counted from the feasible trials, without those that were feasible only by luck.
    feasible = request.scores.feasible & safe & modelled
    if (feasible & within_limits).any():
        feasible &= within_limits
    means = np.array([belief.means for belief in objectives]).T
    reached = means[feasible | (request.pending & within_limits)]  # pending trials count too
    leaders = np.flatnonzero(feasible)[unbeaten(means[feasible])]
    bases = request.points[leaders if len(leaders) else [_nearest_to_feasible(request, safe)]]

    if len(objectives) == 1:
        return Aim([_improvement(objectives[0], reached, rng), *chances], bases[0])
    settings = surrogates[0].policy.front
    terms = [_hypervolume(objectives, reached, settings, rng), *chances]
    return Aim(terms, _most_open(terms, bases, request.space.domain, settings, rng))


def _limits(beliefs: list[Belief], modelled: np.ndarray) -> tuple[list[Term], np.ndarray]:
    """The chance of meeting each limit, and the trials whose predicted means meet them all."""
    chances: list[Term] = []
    within = modelled.copy()
    for belief in beliefs:
        for chance in belief.chances():
            chances.append(chance)
            within &= chance.side * (chance.level - belief.means) >= 0
    return chances, within


def _nearest_to_feasible(request: Request, safe: np.ndarray) -> int:
    """Under limits the request's losses are ranks, in which the nearest miss comes first."""
    return int(np.where(safe & request.done, request.losses, np.inf).argmin())


def _improvement(objective: Belief, reached: np.ndarray, rng: np.random.Generator) -> Term:
    """On the best value reached. While there is none, any feasible value is a gain."""
    surrogate = objective.surrogate
    level = reached.min() if len(reached) else np.nanmax(objective.means)
    is_odd_trial = len(surrogate.request.points) % 2 == 1
    if surrogate.model.is_rough or (is_odd_trial and _has_stalled(surrogate)):
        level -= surrogate.policy.margin.size.draw(rng)
    return Improvement(objective.model, level)


def _has_stalled(surrogate: Surrogate) -> bool:
    settings = surrogate.policy.margin
    feasible = surrogate.request.scores.feasible[surrogate.data.trials]
    if not feasible.any():
        return False
    y = np.where(feasible, surrogate.model.y, np.inf)
    as_good_as_best = y <= y.min() + settings.plateau * surrogate.data.domain.discrete_share
    since_last_gain = len(y) - 1 - int(np.argmax(as_good_as_best))
    return since_last_gain >= settings.stall


def _hypervolume(
    objectives: list[Belief], reached: np.ndarray, settings: Front, rng: np.random.Generator
) -> Term:
    """It is measured in the models' own units, so that the user's do not matter."""
    front = reached[unbeaten(reached)]
    reference = np.empty(len(objectives))
    floor = np.empty(len(objectives))
    for j, belief in enumerate(objectives):
        reference[j] = _reference(belief.surrogate, front[:, j], settings)
        floor[j] = _floor(belief.surrogate.model.y, front[:, j], reference[j], rng)
    inside = front[(front < reference).all(1)]
    front = rng.permutation(inside)[: settings.most_points[len(objectives) - 2]]
    models = [belief.model for belief in objectives]
    return HypervolumeImprovement.over(models, front, floor, reference, daring=settings.daring)


def _reference(surrogate: Surrogate, front: np.ndarray, settings: Front) -> float:
    """The worst value of one objective that still counts, given its values on the front."""
    worst = surrogate.request.scores.worst[surrogate.column]
    if worst < np.inf:
        return surrogate.units.as_y(worst)
    if not len(front):
        return surrogate.model.y.max()
    return front.max() + settings.beyond * max(np.ptp(front), 1)


def _floor(y: np.ndarray, front: np.ndarray, reference: float, rng: np.random.Generator) -> float:
    """The value of one objective below which no gain counts, or −∞.

    A least value that recurs is probably a floor, such as a size of 0. A smooth model would promise
    values below it for ever. The more often it recurs, the less often that promise is believed.
    """
    recurrences = (y == y.min()).sum()
    if rng.random() > 1 / recurrences**2 and reference > y.min():
        return front.min(initial=y.min()) - 1e-6
    return -np.inf


def _most_open(
    terms: list[Term], front: np.ndarray, domain: Domain, settings: Front, rng: np.random.Generator
) -> np.ndarray:
    """The point of the front near which most is to be gained, judged by random neighbours."""
    parents = front[rng.integers(len(front), size=settings.scouts)]
    changed = rng.random((settings.scouts, domain.axes)) < settings.scout_moves / domain.axes
    steps = np.where(domain.smooth, settings.scout_step, 1) * rng.normal(size=parents.shape)
    scouts = domain.snap(parents + changed[:, domain.axis_of] * steps)
    return parents[total(terms, scouts).argmax()]
