"""Maximises the acquisition: group by group, then over all columns together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import fmin_l_bfgs_b, minimize
from scipy.special import log_ndtr

from orchestrator.acquisition.functions import log_improvement
from orchestrator.gp.covariance import Sums
from orchestrator.gp.posterior import Posterior
from orchestrator.space.domain import Domain
from orchestrator.space.feasible import project

_MOVES = 16  # tried for each column of a group, up to four columns' worth
_COARSE = 10  # a grid with fewer steps is left to the groups' moves
_STRETCH = 10  # so that the polish starts with a step of 0.1


@dataclass(frozen=True)
class Term:
    """The log expected improvement on `level` or, given `noise`, the log chance to be below it."""

    model: Posterior
    base: Sums
    level: float
    noise: float | None = None
    weight: float = 1  # of the latter

    def __call__(self, mean: np.ndarray, sigma: np.ndarray) -> tuple[Any, Any, Any]:
        if self.noise is None:
            value, by_gain, by_sigma = log_improvement(self.level - mean, sigma)
            return value, -by_gain, by_sigma
        spread = np.sqrt(sigma**2 + self.noise)
        value = log_ndtr(z := (self.level - mean) / spread)
        by_mean = -self.weight * np.exp(-(z**2) / 2 - value) / (np.sqrt(2 * np.pi) * spread)
        return self.weight * value, by_mean, by_mean * z * sigma / spread


@dataclass(frozen=True)
class Acquisition:
    """The sum of its terms, whose models share one layout."""

    terms: list[Term]
    moves: np.ndarray  # the base point, then other values for every column

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.sum([term(*term.model.predict(X))[0] for term in self.terms], 0)

    def with_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.terms[0].model.utility(x, self.terms[0])
        for term in self.terms[1:]:
            more, part = term.model.utility(x, term)
            value, gradient = value + more, gradient + part
        return value, gradient


def draw_moves(domain: Domain, base: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The base, then by turns a point anywhere and one near it."""
    moves = rng.random((4 * _MOVES, domain.dim))
    radii = np.exp(rng.uniform(-5, -1, (2 * _MOVES, 1)))
    moves[::2] = base + radii * rng.normal(size=moves[::2].shape)
    moves = replace(domain, conditions=()).snap(moves)
    moves[0] = base
    return moves


def maximise_group(acquisition: Acquisition, group: int) -> tuple[np.ndarray, float]:
    """The best move of one group's columns while the others stay at the base, and its score."""
    columns = acquisition.terms[0].model.layout.columns(group)
    moves = acquisition.moves[: _MOVES * len(columns), columns]
    terms = acquisition.terms
    scores: Any = sum(t(*t.model.predict_moves(t.base, group, moves))[0] for t in terms)
    best = np.argmax(scores[1:]) + 1
    return moves[best], float(scores[best])


def combine(
    acquisition: Acquisition,
    found: list[tuple[np.ndarray, float]],
    domain: Domain,
    rng: np.random.Generator,
) -> np.ndarray:
    """Applies the groups' moves, best first and as far as helps, then polishes by gradient."""
    layout, base = acquisition.terms[0].model.layout, acquisition.moves[0]
    moved, rank = np.empty_like(base), np.empty(len(base))
    moved[layout.order] = np.concatenate([move for move, _ in found])
    ranks = np.argsort(np.argsort([-score for _, score in found], kind="stable"))
    rank[layout.order] = np.repeat(ranks, np.diff(layout.starts))
    counts = np.unique(np.geomspace(1, len(found), 16).round())[:, None]
    taken = rank < counts if domain.continuous else np.vstack([rank < counts, rank == counts])
    merged = domain.snap(np.where(taken, moved, base))
    scores = acquisition(merged)
    starts = [merged[scores.argmax()], base + 0.01 * rng.normal(size=len(base))]
    points = [*merged[domain.feasible(merged)]] if len(domain.A) else starts[:1]
    for start in starts:
        polished = project(domain, _polish(acquisition, domain.snap(start[None])[0], domain))
        points += [] if polished is None else [polished]
    snapped = domain.snap(np.array(points or [base]))
    return snapped[acquisition(snapped).argmax()]


def _polish(acquisition: Acquisition, start: np.ndarray, domain: Domain) -> np.ndarray:
    smooth = (domain.high / _COARSE - domain.low / _COARSE > domain.step) | domain.A.any(0)
    free = smooth & ~domain.one_hot & ~np.isnan(domain.values(start[None])[0])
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
