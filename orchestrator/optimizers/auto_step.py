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
_BROKEN = 10  # so many failures before the first success blame the script, not the points
_NOISY = 1e-4  # a variance of the standardised values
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
    state["pick"] = None
    if surrogate.hyper().noise > _NOISY:
        state["pick"] = {"trial": int(surrogate.rows[top]), "loss": surrogate.as_losses(best)}
    notes = {"log_marginal_likelihood": model.factor.log_likelihood}

    if len(unknown := request.points[~request.done][-_BELIEVED:]):
        # Pending and failed points are believed to be no better than the best, so none is repeated.
        X = np.vstack([surrogate.X, unknown])
        y = np.r_[surrogate.y(), np.maximum(model.predict(unknown)[0], best)]
        model = condition(X, y, surrogate.hyper(), model.layout, exact=len(unknown))
    terms = [search.Term(model, model.sums(base[None]), best), *_safety(surrogate, base)]
    acquisition = search.Acquisition(terms, search.draw_moves(domain, base, rng))
    moves = request.fan_out(search.maximise_group, acquisition, range(len(state["partition"])))
    point = search.combine(acquisition, moves, domain, rng)
    if _probes(surrogate, point - base):
        point += _PROBE * rng.normal(size=domain.dim)
    return Suggestion(point, state, notes | {"additive_share": state["share"]})


def _probes(surrogate: Surrogate, step: np.ndarray) -> bool:
    """Whether to add a random step to this trial.

    Expected improvement keeps to a few directions, which tell little about interactions. Probes
    start once there are enough results to learn those, and thin out later. They also replace most
    trials that would all but repeat the best one.
    """
    trial, depth = len(surrogate.request.points), surrogate.depth()
    if np.square(step) @ surrogate.relevance() < _STILL**2:
        return trial % 4 != 0
    return depth >= ENOUGH_FOR_PAIRS and trial % (2 if depth < _PROBE_UNTIL else 4) == 1


def _safety(surrogate: Surrogate, base: np.ndarray) -> list[search.Term]:
    """If trials have failed, the chance of success: the same model, fitted to 0s and 1s."""
    request, state = surrogate.request, surrogate.state
    usable = ~request.pending
    if (first := request.done.argmax()) >= _BROKEN:
        usable[:first] = False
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
    return [search.Term(model, model.sums(base[None]), y.min() + 0.25 * np.ptp(y), hyper.noise)]
