"""One suggestion from the model. Importing this loads Numba."""

import numpy as np

from orchestrator.acquisition import search
from orchestrator.acquisition.moves import group_moves
from orchestrator.gp import sensitivity
from orchestrator.gp.posterior import Posterior, condition
from orchestrator.optimizers.auto.revision import ENOUGH_FOR_PAIRS, Grouping, revise
from orchestrator.optimizers.auto.safety import Safety
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Request, Suggestion

# Fits cost most of the time, so each waits until the results have grown by a factor.
_REFIT, _REVISE = 1.05, 1.08
_REFUTED = -5  # log likelihood per result, where pure noise gets −1.4: a warm fit would go astray
_CYCLE = 10  # results between revisions, at least
_PERTURBED = 0.7  # the share of trials with perturbed weights, among options or under a poor model
_POOR = 0.15  # its typical error on the latest results, in standard deviations
_STALL = 8  # results without a gain, after which only a large one counts
_PLATEAU = 0.02  # standard deviations: among options, a smaller gain is a plateau's slope
_MARGIN = 0.05, 1.2  # ξ of the expected improvement, when it is used, in standard deviations
_REPLICATE = 0.005, 0.03  # steps from the best result, too short for a smooth function to change
_REPLICATES = 12  # in a study, at most: true noise would ask for them for ever
_BELIEVER_SIGMAS = 0.7  # above the mean; at 0, parallel trials crowd together
_BELIEVED = 200  # pending or failed points in the model, at most
_PROBE, _STILL = 0.1, 3e-4  # steps in the unit cube: of a probe, and of next to no move
_PROBE_FLIPS = 3  # discrete parameters that a probe redraws, on average; half of them at most
_PROBE_UNTIL = 5.5  # results for each parameter that matters, after which probes thin out


def suggest(request: Request, grouping: Grouping) -> Suggestion:
    surrogate, rng = Surrogate(request), request.rng()
    model = _updated(surrogate, grouping, rng)
    notes = {
        "log_marginal_likelihood": model.factor.log_likelihood,
        "additive_share": surrogate.memory.share,
    }
    point = _replicate(surrogate, rng)
    if point is None:
        point = _most_promising(surrogate, model, rng)
    state = surrogate.memory.dump(request.space)
    return Suggestion(point, state, notes, surrogate.partition, surrogate.is_noisy())


def _updated(surrogate: Surrogate, grouping: Grouping, rng: np.random.Generator) -> Posterior:
    """The model, after any fit or revision that is due."""
    memory, seen = surrogate.memory, int(surrogate.request.done.sum())
    revising = not memory.hyper or seen >= max(memory.revised + _CYCLE, _REVISE * memory.revised)
    model = surrogate.posterior()
    if memory.hyper and model.factor.log_likelihood < _REFUTED * len(surrogate.X):
        memory.hyper = surrogate.fit(None, surrogate.data, sparse=memory.hyper.sparse)
    elif not revising and seen < _REFIT * memory.fitted:
        return model
    if revising:
        revise(surrogate, grouping, rng)
        memory.revised = seen
    else:
        memory.hyper = surrogate.fit(memory.hyper, surrogate.data)
    memory.fitted, model = seen, surrogate.posterior()
    if revising:
        incumbent = surrogate.X[model.fitted.argmin()]
        memory.share = sensitivity.additive_share(model, incumbent, surrogate.domain)
    return model


def _replicate(surrogate: Surrogate, rng: np.random.Generator) -> np.ndarray | None:
    """Now and then, a near-replicate of the best result, which tells roughness from noise."""
    request, memory, smooth = surrogate.request, surrogate.memory, surrogate.domain.smooth
    due = len(request.points) % 4 == 0 and memory.replicates < _REPLICATES
    if not (due and smooth.any() and surrogate.may_be_rough()):
        return None
    memory.replicates += 1
    step = _log_uniform(_REPLICATE, rng) * smooth * rng.normal(size=len(smooth))
    return request.points[np.nanargmin(request.losses)] + step


def _log_uniform(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))


def _most_promising(surrogate: Surrogate, model: Posterior, rng: np.random.Generator) -> np.ndarray:
    request, domain, safety = surrogate.request, surrogate.domain, Safety.of(surrogate)
    top = np.where(safety.allows(surrogate.X) if safety else True, model.fitted, np.inf).argmin()
    base = surrogate.X[top]
    improvement = _improvement(surrogate, model, model.fitted[top], rng)
    terms: list[search.Term] = [improvement, safety.chance] if safety else [improvement]
    moves, counts = group_moves(domain, surrogate.partition, base, rng)
    acquisition = search.Acquisition.around(terms, moves, counts)
    found = request.fan_out(search.maximise_group, acquisition, range(len(counts)))
    tried = request.points[request.done | request.pending | request.failed]
    point = search.combine(acquisition, found, domain, tried, rng)
    if _probes(surrogate, point - base):
        flips = min(_PROBE_FLIPS / max(int((domain.levels > 0).sum()), 1), 0.5)
        redrawn = (rng.random(domain.axes) < flips)[domain.axis_of]
        point = np.where(redrawn & ~domain.smooth, rng.random(domain.dim), point)
        point += _PROBE * domain.smooth * rng.normal(size=domain.dim)
    return safety.held_back(point, base, domain) if safety else point


def _improvement(
    surrogate: Surrogate, model: Posterior, best: float, rng: np.random.Generator
) -> search.Improvement:
    request, hyper, X, y = surrogate.request, surrogate.hyper, surrogate.X, surrogate.y()
    discrete = surrogate.domain.discrete_share
    stalled = len(y) - 1 - np.argmax(y <= y.min() + _PLATEAU * discrete) >= _STALL
    error = np.median(np.abs(model.factor.leave_one_out()[0][-_CYCLE:]))
    if rng.random() < _PERTURBED * (1 if error > _POOR else discrete):
        # A fit is too sure of which parameters matter. This is Thompson sampling of that, roughly.
        hyper = hyper.perturbed(rng)
    if len(unknown := np.flatnonzero(request.pending | request.failed)[-_BELIEVED:]):
        # A kriging believer, a little worse than the mean at pending and failed points, leaves
        # nothing to gain there. A pending one still raises the bar to its mean.
        mean, sigma = model.predict(request.points[unknown])
        best = mean.min(initial=best, where=request.pending[unknown])
        X, y = np.vstack([X, request.points[unknown]]), np.r_[y, mean + _BELIEVER_SIGMAS * sigma]
    if len(unknown) or hyper is not surrogate.hyper:
        model = condition(X, y, hyper, model.layout, exact=len(unknown))
    if surrogate.is_rough() or (stalled and len(request.points) % 2):
        # Small gains would hold the search in a local optimum.
        best -= _log_uniform(_MARGIN, rng)
    return search.Improvement(model, best)


def _probes(surrogate: Surrogate, step: np.ndarray) -> bool:
    """Whether to add a random step to this trial.

    Expected improvement keeps to a few directions, which tell little about interactions. Probes
    start once there are enough results to learn those, and thin out later. They also replace most
    trials that would all but repeat the best one. On a rough objective they tell nothing.
    """
    if surrogate.is_rough():
        return False
    trial, depth = len(surrogate.request.points), surrogate.results_per_parameter()
    if np.square(step) @ surrogate.relevance() < _STILL**2:
        return trial % 4 != 0
    return depth >= ENOUGH_FOR_PAIRS and trial % (2 if depth < _PROBE_UNTIL else 4) == 1
