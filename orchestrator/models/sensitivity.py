"""What a fitted model says about the objective, in a box around the best point."""

import numpy as np

from orchestrator.models.smooth.posterior import Posterior
from orchestrator.space.domain import Domain

_WIDTH = 0.5  # of the box, as a share of each range; discrete parameters take all their values
_BASES = 12
_CONTRASTS = 6  # draws for each pair of axes


def _around(best: np.ndarray, domain: Domain, count: int, rng: np.random.Generator) -> np.ndarray:
    corner = (best - _WIDTH / 2).clip(0, 1 - _WIDTH)
    draws = rng.random((count, domain.dim))
    return domain.snap(np.where(domain.smooth, corner + _WIDTH * draws, draws))


def bases(best: np.ndarray, domain: Domain) -> np.ndarray:
    """The points of the box from which `importance` moves each axis."""
    return _around(best, domain, _BASES, np.random.default_rng(0))


def additive_share(model: Posterior, best: np.ndarray, domain: Domain) -> float:
    """The share of f's variance that is a sum over the groups, as the posterior expects it.

    Two points a and b swap a random half of their groups, to give c and d. The contrast
    f(a) + f(b) − f(c) − f(d) is 0 for such a sum, and its mean square is twice the variance of the
    interactions between pairs of groups. Higher interactions count up to double.
    """
    rng, layout, count = np.random.default_rng(0), model.layout, 48
    a, b = np.split(_around(best, domain, 2 * count, rng), 2)
    swapped = np.empty(a.shape, dtype=bool)
    halves = rng.random((count, len(layout.starts) - 1)) < 0.5
    swapped[:, layout.order] = np.repeat(halves, np.diff(layout.starts), 1)
    X = np.vstack([a, b, np.where(swapped, b, a), np.where(swapped, a, b)])
    mean, covariance = model.joint(X)
    moment = covariance + np.outer(mean - mean.mean(), mean - mean.mean())
    contrast = np.kron([1, 1, -1, -1], np.eye(count))
    interacting = np.sum(contrast @ moment * contrast) / (2 * count)
    variance = moment.diagonal().mean() - moment.mean()
    return float(np.clip(1 - interacting / variance, 0, 1)) if variance > 0 else 1.0


def interactions(
    model: Posterior, X: np.ndarray, axes: np.ndarray, floor: float, rng: np.random.Generator
) -> np.ndarray:
    """(axes, axes): how sure the model is that two of those axes interact, as a mean z².

    At the best of the observed points X, two axes take other values from X, each alone and both.
    The contrast f(both) − f(one) − f(other) + f(best) is 0 if their effects add. `floor` is added
    to its variance, so that slight interactions do not count.
    """
    best, own = X[model.fitted.argmin()], model.layout.axis_of == axes[:, None]
    first, second = np.triu_indices(len(axes), 1)
    eye, z2 = np.eye(len(axes)), np.zeros((len(axes), len(axes)))
    moved = np.vstack([np.zeros(len(axes)), eye, eye[first] + eye[second]])
    contrast = np.c_[np.ones(len(first)), -eye[first] - eye[second], np.eye(len(first))]
    distances = np.abs(X - best) @ own.T + 1e-12
    for _ in range(_CONTRASTS):
        rows = [rng.choice(len(X), p=distance / distance.sum()) for distance in distances.T]
        mean, covariance = model.joint(best + moved @ (own * (X[rows] - best)))
        variance = np.sum(contrast @ covariance * contrast, 1)
        z2[first, second] += np.square(contrast @ mean) / (np.abs(variance) + floor) / _CONTRASTS
    return z2


def importance(model: Posterior, best: np.ndarray, domain: Domain) -> np.ndarray:
    """Each axis's total effect on the mean (Jansen, 1999), scaled so that they sum to 1."""
    rng, layout, effects = np.random.default_rng(0), model.layout, np.zeros(domain.axes)
    axis_of, draws = domain.axis_of, 6
    for base in _around(best, domain, _BASES, rng):
        sums, others = model.sums(base[None]), _around(best, domain, draws, rng)
        for group in range(len(layout.starts) - 1):
            columns = layout.columns(group)
            axes = np.unique(axis_of[columns])
            alone = (axis_of[columns] == axes[:, None])[:, None]
            moves = np.where(alone, others[:, columns], base[columns]).reshape(-1, len(columns))
            mean = model.mean_of_moves(sums, group, np.vstack([base[columns], moves]))
            effects[axes] += mean[1:].reshape(-1, draws).var(1)
    return effects / (effects.sum() or 1)
