"""Maximises the acquisition: group by group, then over all columns together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import fmin_l_bfgs_b, minimize

from orchestrator.acquisition.moves import neighbours
from orchestrator.acquisition.terms import Term
from orchestrator.models.smooth.covariance import Sums
from orchestrator.models.smooth.fitting import Layout
from orchestrator.space.domain import Domain
from orchestrator.space.feasible import project

_MERGES = 16  # numbers of the groups' moves that are tried together
_LOCAL_STEPS = 4  # of the local search over discrete values
_BESIDE = 0.01  # how far from the base the second polish starts: the base itself has no slope
_STRETCH = 10  # so that the polish starts with a step of 0.1


def total(terms: list[Term], X: np.ndarray) -> np.ndarray:
    return np.sum([term([model.predict(X) for model in term.models]) for term in terms], 0)


@dataclass(frozen=True)
class Acquisition:
    """The sum of its terms. Each model may have groups of its own."""

    terms: list[Term]
    bases: list[list[Sums]]  # the base point under each term's models
    layout: Layout  # the groups that are searched
    moves: np.ndarray  # these two as `moves.group_moves` gives them
    counts: np.ndarray

    @classmethod
    def around(
        cls, terms: list[Term], layout: Layout, moves: np.ndarray, counts: np.ndarray
    ) -> "Acquisition":
        bases = [[model.sums(moves[:1]) for model in term.models] for term in terms]
        return cls(terms, bases, layout, moves, counts)

    def with_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros_like(x)
        for term in self.terms:
            at = [model.linearised(x) for model in term.models]
            own, slopes = term.with_slopes([(mean, sigma) for mean, sigma, _ in at])
            value += float(own)
            for (_, _, chain), by in zip(at, slopes, strict=True):
                gradient += chain(*by)
        return value, gradient


def maximise_group(acquisition: Acquisition, group: int) -> tuple[np.ndarray, float]:
    """The best move of one group's columns while the others stay at the base, and its score."""
    columns, X = acquisition.layout.columns(group), acquisition.moves[: acquisition.counts[group]]
    if len(moves := X[:, columns]) == 1:
        return moves[0], -np.inf
    scores = np.where((moves == moves[0]).all(1), -np.inf, 0)
    for term, bases in zip(acquisition.terms, acquisition.bases, strict=True):
        pairs = zip(term.models, bases, strict=True)
        scores += term([model.predict_moves(base, columns, X) for model, base in pairs])
    return moves[best := scores.argmax()], float(scores[best])


def combine(
    acquisition: Acquisition,
    found: list[tuple[np.ndarray, float]],
    domain: Domain,
    tried: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Applies the groups' moves, best first and as far as helps.

    Then a local search changes discrete values, and a polish by gradient the others.
    """
    layout, base = acquisition.layout, acquisition.moves[0]
    score = _on_new_points(acquisition, domain, tried, rng)
    moved, rank = np.empty_like(base), np.empty(len(base))
    moved[layout.order] = np.concatenate([move for move, _ in found])
    ranks = np.argsort(np.argsort([-value for _, value in found], kind="stable"))
    rank[layout.order] = np.repeat(ranks, np.diff(layout.starts))
    sizes = np.unique(np.geomspace(1, len(found), _MERGES).round())[:, None]
    taken = rank < sizes if domain.continuous else np.vstack([rank < sizes, rank == sizes])
    merged = domain.snap(np.where(taken, moved, base))
    best = (scores := score(merged)).argmax()
    beside = domain.snap(base[None] + _BESIDE * rng.normal(size=len(base)))[0]
    starts = [_local_search(score, merged[best], scores[best], domain, rng), beside]
    polished = (project(domain, _polish(acquisition, start, domain)) for start in starts)
    points = domain.snap(np.array([starts[0], *(x for x in polished if x is not None)]))
    return points[score(points).argmax()]


def _on_new_points(
    acquisition: Acquisition, domain: Domain, tried: np.ndarray, rng: np.random.Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """The acquisition, but −∞ where a point is infeasible or, by a random projection, was tried."""
    direction, rounding = rng.random(domain.dim), 1e-13 * domain.dim
    known = np.sort(tried @ direction)

    def score(X: np.ndarray) -> np.ndarray:
        keys = X @ direction
        new = known.searchsorted(keys - rounding) == known.searchsorted(keys + rounding)
        return np.where(new & domain.feasible(X), total(acquisition.terms, X), -np.inf)

    return score


def _local_search(
    score: Callable[[np.ndarray], np.ndarray],
    point: np.ndarray,
    value: float,
    domain: Domain,
    rng: np.random.Generator,
) -> np.ndarray:
    """Steps to the best neighbour. Where all have been tried, it walks on through them."""
    for _ in range(_LOCAL_STEPS if domain.levels.max() > 1 else 0):
        if not len(near := neighbours(domain, point, rng)):
            break
        scores = score(near)
        if value > -np.inf and scores.max() <= value:
            break
        point, value = near[scores.argmax()], scores.max()
    return point


def _polish(acquisition: Acquisition, start: np.ndarray, domain: Domain) -> np.ndarray:
    free = (domain.smooth | domain.A.any(0)) & ~domain.one_hot
    free &= domain.active(start[None])[0, domain.axis_of]
    if not free.any():
        return start

    def point(v: np.ndarray) -> np.ndarray:
        x = start.copy()
        x[free] = v / _STRETCH
        return x

    def loss(v: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = acquisition.with_gradient(point(v))
        return -value, gradient[free] / -_STRETCH

    first, bounds = _STRETCH * start[free], [(0, _STRETCH)] * free.sum()
    if len(domain.A):
        rules, options = _constraints(domain, start, point, free), {"maxiter": 25, "ftol": 1e-4}
        found = minimize(loss, first, jac=True, bounds=bounds, constraints=rules, options=options).x
    else:
        factr = 1e-4 / np.finfo(float).eps
        found = fmin_l_bfgs_b(loss, first, bounds=bounds, maxfun=24, factr=factr)[0]
    return point(found) if np.isfinite(found).all() else start


def _constraints(domain: Domain, start: np.ndarray, point: Any, free: np.ndarray) -> list[Any]:
    """For SLSQP, in units of distance in the cube, and with a margin against rounding."""
    norm = np.linalg.norm((domain.A * domain.stretch(start))[:, free], axis=1)
    held = np.nan_to_num(domain.values(start[None])[0])

    def rows(kind: str, chosen: np.ndarray, margin: float) -> dict[str, Any]:
        A, upper = domain.A[chosen] / norm[chosen, None], domain.upper[chosen] / norm[chosen]
        return {
            "type": kind,
            "fun": lambda v: upper - margin - A @ np.where(free, domain.relaxed(point(v)), held),
            "jac": lambda v: -(A * domain.stretch(point(v)))[:, free] / _STRETCH,
        }

    equal = domain.lower == domain.upper
    return [rows("eq", equal & (norm > 0), 0.0), rows("ineq", ~equal & (norm > 0), 1e-7)]
