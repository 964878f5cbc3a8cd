"""One suggestion of the default optimiser. Importing this loads Numba."""

import numpy as np

from orchestrator.core.auto import explain, search
from orchestrator.core.auto.fitting import Data
from orchestrator.core.auto.posterior import condition
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.surrogate import ENOUGH_FOR_PAIRS, Surrogate, subset

_REFIT, _REVISE = 1.02, 1.08  # how much the data must have grown since the last time
_PROBE, _STILL = 0.1, 3e-4  # steps in the unit cube: of a probe, and of next to no move
_PROBE_UNTIL = 5.5  # as `Surrogate.depth`
_RECHECK = 0.005, 0.03  # steps from the best result, to tell roughness from noise
_RECHECKS = 12  # in a study, at most
_MARGIN = 0.04, 0.8  # on a rough objective, the least gain that counts, in standard deviations
_GLOOM = 0.7  # in standard deviations
_BELIEVED = 200  # pending or failed points in the model, at most


def suggest(request: Request, fixed: Partition, free: list[int], largest: int) -> Suggestion:
    surrogate, rng = Surrogate(request), request.rng()
    domain, state, seen = surrogate.domain, surrogate.state, int(request.done.sum())
    revising = "hyper" not in state or seen >= max(
        state["revised"] + 10, _REVISE * state["revised"]
    )
    if revising:
        surrogate.revise(fixed, free, largest, int(rng.integers(2**31)))
        state.update(revised=seen, fitted=seen)
    elif seen >= _REFIT * state["fitted"]:
        surrogate.refit()
        state.update(fitted=seen)

    model = surrogate.posterior()
    top = model.fitted.argmin()
    base, best = surrogate.X[top], model.fitted[top]
    if revising:
        state["share"] = explain.additive_share(model, base, domain)
    state["noisy"] = surrogate.is_noisy()
    notes = {
        "log_marginal_likelihood": model.factor.log_likelihood,
        "additive_share": state["share"],
    }
    rechecks = state.get("rechecks", 0)
    if surrogate.may_be_rough() and len(request.points) % 4 == 0 and rechecks < _RECHECKS:
        state["rechecks"] = rechecks + 1
        step = _log_uniform(_RECHECK, rng) * rng.normal(size=domain.dim)
        return Suggestion(request.points[np.nanargmin(request.losses)] + step, state, notes)

    if len(unknown := np.flatnonzero(_unknown(request))[-_BELIEVED:]):
        # Believing a little worse than the mean at pending and failed points leaves nothing to
        # gain there. A pending one still raises the bar to its mean.
        mean, doubt = model.predict(request.points[unknown])
        best = mean.min(initial=best, where=request.pending[unknown])
        X = np.vstack([surrogate.X, request.points[unknown]])
        y = np.r_[surrogate.y(), mean + _GLOOM * doubt]
        model = condition(X, y, surrogate.hyper(), model.layout, exact=len(unknown))
    if surrogate.is_rough():  # small gains would hold the search in one of many hollows
        best -= _log_uniform(_MARGIN, rng)
    terms = [search.Term(model, model.sums(base[None]), best), *_safety(surrogate, base)]
    acquisition = search.Acquisition(terms, search.draw_moves(domain, base, rng))
    moves = request.fan_out(search.maximise_group, acquisition, range(len(state["partition"])))
    point = search.combine(acquisition, moves, domain, rng)
    if _probes(surrogate, point - base):
        # Of a few such steps, the safest; with no failures, the first.
        probes = point + _PROBE * rng.normal(size=(4, domain.dim))
        point = probes[np.argmax(search.Acquisition(terms[1:], probes)(probes.clip(0, 1)))]
    return Suggestion(point, state, notes)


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
    request, state = surrogate.request, surrogate.state
    usable = request.done | (_unknown(request) & ~request.pending)
    rows = subset(request.points, usable, base)
    X, failed = request.points[rows], ~request.done[rows]
    if failed.all() or not failed.any():
        return []
    data = Data(2 * X - 1, failed.astype(float), least_noise=-3)
    if usable.sum() >= _REFIT * state.get("safety_fitted", 0):
        surrogate.refit("safety", data)
        state["safety_fitted"] = int(usable.sum())
    hyper = surrogate.hyper("safety")
    y = hyper.warped(data.rises)
    model = condition(X, y, hyper, surrogate.layout())
    # Where the best values lie beyond the edge, no plain chance outweighs them. So caution doubles
    # with each of the last ten trials that failed.
    caution = 2.0 ** failed[-10:].sum()
    return [
        search.Term(model, model.sums(base[None]), np.ptp(y) / 2 + y.min(), hyper.noise, caution)
    ]
