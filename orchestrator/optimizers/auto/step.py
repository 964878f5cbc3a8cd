"""One suggestion of the default optimiser. Importing this loads Numba."""

import numpy as np

from orchestrator.acquisition import search
from orchestrator.gp import sensitivity
from orchestrator.gp.fitting import Data
from orchestrator.gp.posterior import Posterior, condition
from orchestrator.optimizers.auto.surrogate import ENOUGH_FOR_PAIRS, Surrogate, subset
from orchestrator.optimizers.protocol import Partition, Request, Suggestion

_REFIT, _REVISE = 1.02, 1.08  # how much the data must have grown since the last time
_CYCLE = 10  # results between revisions, at least
_PROBE, _STILL = 0.1, 3e-4  # steps in the unit cube: of a probe, and of next to no move
_PROBE_UNTIL = 5.5  # as `Surrogate.depth`
_RECHECK = 0.005, 0.03  # steps from the best result, to tell roughness from noise
_RECHECKS = 12  # in a study, at most
_MARGIN = 0.04, 0.8  # on a rough objective, the least gain that counts, in standard deviations
_BELIEVER_SIGMAS = 0.7  # above the mean; at 0, parallel trials crowd together
_BELIEVED = 200  # pending or failed points in the model, at most


def suggest(request: Request, fixed: Partition, free: list[int], largest: int) -> Suggestion:
    surrogate, rng = Surrogate(request), request.rng()
    model = _updated(surrogate, fixed, free, largest, rng)
    notes = {
        "log_marginal_likelihood": model.factor.log_likelihood,
        "additive_share": surrogate.memory.share,
    }
    point = _recheck(surrogate, rng)
    if point is None:
        point = _most_promising(surrogate, model, rng)
    state = surrogate.memory.dump(request.space)
    return Suggestion(point, state, notes, surrogate.partition, surrogate.is_noisy())


def _updated(
    surrogate: Surrogate, fixed: Partition, free: list[int], largest: int, rng: np.random.Generator
) -> Posterior:
    """The model, after any fit or revision that is due."""
    memory, seen = surrogate.memory, int(surrogate.request.done.sum())
    revising = not memory.hyper or seen >= max(memory.revised + _CYCLE, _REVISE * memory.revised)
    if revising:
        surrogate.revise(fixed, free, largest, int(rng.integers(2**31)))
        memory.revised = memory.fitted = seen
    elif seen >= _REFIT * memory.fitted:
        memory.hyper, memory.fitted = surrogate.fit(memory.hyper, surrogate.data), seen
    model = surrogate.posterior()
    if revising:
        incumbent = surrogate.X[model.fitted.argmin()]
        memory.share = sensitivity.additive_share(model, incumbent, surrogate.domain)
    return model


def _recheck(surrogate: Surrogate, rng: np.random.Generator) -> np.ndarray | None:
    """Now and then, a near-replicate of the best result, which tells roughness from noise."""
    request, memory = surrogate.request, surrogate.memory
    if not surrogate.may_be_rough() or len(request.points) % 4 or memory.rechecks >= _RECHECKS:
        return None
    memory.rechecks += 1
    step = _log_uniform(_RECHECK, rng) * rng.normal(size=surrogate.domain.dim)
    return request.points[np.nanargmin(request.losses)] + step


def _most_promising(surrogate: Surrogate, model: Posterior, rng: np.random.Generator) -> np.ndarray:
    request, domain = surrogate.request, surrogate.domain
    base, best = surrogate.X[model.fitted.argmin()], model.fitted.min()
    if len(unknown := np.flatnonzero(_unknown(request))[-_BELIEVED:]):
        # A kriging believer, a little worse than the mean at pending and failed points, leaves
        # nothing to gain there. A pending one still raises the bar to its mean.
        mean, sigma = model.predict(request.points[unknown])
        best = mean.min(initial=best, where=request.pending[unknown])
        X = np.vstack([surrogate.X, request.points[unknown]])
        y = np.r_[surrogate.y(), mean + _BELIEVER_SIGMAS * sigma]
        model = condition(X, y, surrogate.hyper, model.layout, exact=len(unknown))
    if surrogate.is_rough():  # small gains would hold the search in one of many hollows
        best -= _log_uniform(_MARGIN, rng)
    terms = [search.Term(model, model.sums(base[None]), best), *_safety(surrogate, base)]
    acquisition = search.Acquisition(terms, search.draw_moves(domain, base, rng))
    moves = request.fan_out(search.maximise_group, acquisition, range(len(surrogate.partition)))
    point = search.combine(acquisition, moves, domain, rng)
    if _probes(surrogate, point - base):
        # Of a few such steps, the safest; with no failures, the first.
        probes = point + _PROBE * rng.normal(size=(4, domain.dim))
        point = probes[np.argmax(search.Acquisition(terms[1:], probes)(probes.clip(0, 1)))]
    return point


def _log_uniform(ends: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(ends))))


def _unknown(request: Request) -> np.ndarray:
    """The pending trials, and the failures that count."""
    counted = np.arange(len(request.points)) >= request.forgiven
    return request.pending | (~request.done & counted)


def _probes(surrogate: Surrogate, step: np.ndarray) -> bool:
    """Whether to add a random step to this trial.

    Expected improvement keeps to a few directions, which tell little about interactions. Probes
    start once there are enough results to learn those, and thin out later. They also replace most
    trials that would all but repeat the best one. On a rough objective they tell nothing.
    """
    if surrogate.is_rough():
        return False
    trial, depth = len(surrogate.request.points), surrogate.depth()
    if np.square(step) @ surrogate.relevance() < _STILL**2:
        return trial % 4 != 0
    return depth >= ENOUGH_FOR_PAIRS and trial % (2 if depth < _PROBE_UNTIL else 4) == 1


def _safety(surrogate: Surrogate, base: np.ndarray) -> list[search.Term]:
    """If trials have failed, the chance of success: the same model, fitted to 0s and 1s."""
    request, memory = surrogate.request, surrogate.memory
    usable = request.done | (_unknown(request) & ~request.pending)
    rows = subset(request.points, usable, base)
    X, failed = request.points[rows], ~request.done[rows]
    if failed.all() or not failed.any():
        return []
    data = Data(2 * X - 1, failed.astype(float), least_noise=-3)
    if not memory.safety or usable.sum() >= _REFIT * memory.safety_fitted:
        memory.safety = surrogate.fit(memory.safety, data, sparse=True)
        memory.safety_fitted = int(usable.sum())
    hyper = memory.safety
    y = hyper.warped(data.gaps)
    model = condition(X, y, hyper, surrogate.layout())
    # Where the best values lie beyond the edge, no plain chance outweighs them. So caution doubles
    # with each of the last ten trials that failed.
    caution = 2.0 ** failed[-10:].sum()
    return [
        search.Term(model, model.sums(base[None]), np.ptp(y) / 2 + y.min(), hyper.noise, caution)
    ]
