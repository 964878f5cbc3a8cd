"""One suggestion of the default optimiser. Importing this loads Numba."""

import numpy as np

from orchestrator.core.auto import explain, search
from orchestrator.core.auto.fitting import Data
from orchestrator.core.auto.knobs import K
from orchestrator.core.auto.posterior import Posterior, condition
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.surrogate import Surrogate, subset

_REFIT, _REVISE = (
    K("grow", 1.02),
    1.08,
)  # how much the data must have grown; revising also waits 10 trials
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
    point += _dither(model, surrogate.X - base) * rng.normal(size=domain.dim)
    return Suggestion(point, state, notes | {"additive_share": state["share"]})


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
    data = Data(2 * X - 1, failed.astype(float), least_noise=K("fnoise", -3))
    if usable.sum() >= _REFIT * state.get("safety_fitted", 0):
        surrogate.refit("safety", data)
        state["safety_fitted"] = int(usable.sum())
    hyper = surrogate.hyper("safety")
    y = hyper.warped(data.rises)
    model = condition(X, y, hyper, surrogate.layout())
    return [
        search.Term(
            model, model.sums(base[None]), y.min() + K("flevel", 0.25) * np.ptp(y), hyper.noise
        )
    ]


def _dither(model: Posterior, offsets: np.ndarray) -> float:
    """The size of a random step to add to the chosen point.

    Expected improvement keeps to a few directions, which tell little about interactions. So once
    there are enough trials to learn those, each is shaken by a share of the local spacing.
    """
    scales = model.covariance.scales
    weight = (scales.p + scales.w / scales.w.sum()) / 2
    mattering = 1 / (weight @ weight)  # the effective number of columns
    if len(offsets) < K("jstart", 2.5) * mattering + 3:
        return 0.0
    distances = np.sqrt(np.sort(np.square(offsets[:, model.layout.order]) @ weight))
    return min(K("jk", 0.3) * distances[int(mattering) + 2], 0.05)
