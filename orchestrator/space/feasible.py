"""Finding points that satisfy a domain's constraints and have not been tried."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from orchestrator.space.domain import Domain

_DRAWS = 500  # from which a point that meets the products is sought
_WALKS = 50  # over a space with a continuum, where one walk's random values may all be infeasible


def tighten(domain: Domain) -> Domain:
    """Shrinks each column to what the constraints leave of it, so that the cube wastes less."""
    low, high = domain.low.copy(), domain.high.copy()
    for column in np.tile(np.flatnonzero(domain.A.any(0) & ~domain.one_hot), 3):
        least, most = _room(domain, low, high, column)
        if least <= most:
            low[column], high[column] = least, most
    return replace(domain, low=low, high=high)


def _room(domain: Domain, low: np.ndarray, high: np.ndarray, column: int) -> tuple[float, float]:
    """The least and greatest value of one column, if the others may be anywhere in the box."""
    rows = domain.A[:, column] != 0
    others, own = domain.A[rows], domain.A[rows, column]
    others[:, column] = 0
    ends = np.stack([others * low, others * high])
    below = (domain.lower[rows] - ends.max(0).sum(1)) / own
    above = (domain.upper[rows] - ends.min(0).sum(1)) / own
    least = np.where(own > 0, below, above).max(initial=low[column])
    most = np.where(own > 0, above, below).min(initial=high[column])
    if step := domain.step[column]:
        least = low[column] + step * np.ceil((least - low[column]) / step - 1e-9)
        most = low[column] + step * np.floor((most - low[column]) / step + 1e-9)
    return float(least), float(most)


def project(domain: Domain, z: np.ndarray) -> np.ndarray | None:
    """A feasible point near z, or None if none is found."""
    if not domain.polynomials:
        return _project_linear(domain, z)
    linear, rng = replace(domain, polynomials=()), np.random.default_rng(0)
    if (start := _project_linear(linear, z)) is None or domain.feasible(start[None])[0]:
        return start
    used = np.zeros(domain.dim, dtype=bool)
    for factor in (f for rule in domain.polynomials for _, own in rule.terms for f in own):
        used[factor.columns] = True
    moved = used & (rng.random((_DRAWS, domain.dim)) < rng.random((_DRAWS, 1)) + 0.1)
    draws = np.where(moved, rng.beta(0.3, 0.3, moved.shape), start)  # mostly near the bounds
    draws[:2, used] = [[0], [1]]
    if not domain.feasible(draws).any():
        draws = np.array(
            [start if (p := _project_linear(linear, own)) is None else p for own in draws[:20]]
        )
    for _ in range(2):  # the nearest feasible draws, and then the nearest point on the way to one
        draws = draws[domain.feasible(draws)]
        nearest = draws[np.argsort(np.square(draws - start).sum(1))[:8]]
        draws = (start + np.linspace(0, 1, 65)[1:, None, None] * (nearest - start)).reshape(
            -1, domain.dim
        )
    return nearest[0] if len(nearest) else None


def _project_linear(domain: Domain, z: np.ndarray) -> np.ndarray | None:
    """A mixed-integer program minimises the moves, each measured in the cube: their sum plus their
    largest. It first aims a little inside the constraints, to stay clear of rounding.
    """
    if domain.feasible(z[None])[0]:
        return z
    used = np.count_nonzero(domain.A, 0) > 0
    for block in domain.blocks:
        used[block] = used[block].any()
    V = domain.values(z[None])
    low, grid, k = domain.low[used], domain.step[used] > 0, int(used.sum())
    width = domain.high[used] - low
    unit = np.where(grid, domain.step[used], np.where(width > 0, width, 1))  # v = low + unit · u
    start = (V[0, used] - low) / unit
    cost = np.clip(unit / np.maximum(domain.stretch(z)[used], 1e-300), 1e-9, 1e3)
    A = domain.A[:, used] * unit
    norm = np.abs(A).max(1, initial=1e-300)
    A, offset = A / norm[:, None], domain.A[:, used] @ low
    with np.errstate(over="ignore"):
        lower, upper = (domain.lower - offset) / norm, (domain.upper - offset) / norm
    soft = A[:, ~grid].any(1) & (domain.lower < domain.upper)
    sums = [np.isin(np.flatnonzero(used), np.r_[b]) for b in domain.blocks if used[b.start]]
    weigh, eye = sparse.diags_array(cost), sparse.eye_array(k)
    matrix = sparse.block_array(  # the variables are u, each column's move, and the largest move
        [
            [sparse.coo_array(np.vstack([A, *sums])), None, None],
            [weigh, -eye, None],
            [-weigh, -eye, None],
            [None, eye, sparse.coo_array(-np.ones((k, 1)))],
        ]
    )
    ones, free = np.ones(len(sums)), np.full(3 * k, -np.inf)
    for margin in (1e-5, 1e-9, 0.0):
        tops = np.r_[upper - margin * soft, ones, cost * start, -cost * start, np.zeros(k)]
        found = milp(
            np.r_[np.zeros(k), np.ones(k), k],
            constraints=LinearConstraint(matrix, np.r_[lower, ones, free], tops),
            integrality=np.r_[grid, np.zeros(k + 1)],
            bounds=(0, np.r_[width / unit + 1e-9 * grid, np.full(k + 1, np.inf)]),
            options={"mip_rel_gap": 0.3, "node_limit": 10_000},
        )
        if found.x is not None:
            V[0, used] = low + unit * np.where(grid, np.rint(found.x[:k]), found.x[:k])
            moved = np.where(used, domain.points(V.clip(domain.low, domain.high))[0], z)
            if domain.feasible(moved[None])[0]:
                return moved
    return None


def candidates(domain: Domain, z: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Feasible points: the nearest to z, some ever further from it, and at last all the others."""
    for radius in (0.0, *np.geomspace(0.02, 2.0, 24)):
        moved = rng.random(domain.dim) < max(radius, 2 / domain.dim)
        near = (z + radius * moved * rng.normal(size=domain.dim)).clip(0, 1)
        if (point := project(domain, near)) is not None:
            yield point
    has_continuum = ((domain.step == 0) & (domain.low < domain.high)).any()
    for _ in range(_WALKS if has_continuum else 1):
        yield from _every_point(domain, rng)


def _every_point(domain: Domain, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Walks the axes depth first, never into values that the constraints or conditions rule out.

    A continuum has one random value in each branch.
    """
    starts = domain.starts

    def branches(axis: int, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        first, own = starts[axis], slice(starts[axis], starts[axis + 1])
        least, most = _room(domain, low, high, first)
        step = domain.step[first]
        values: Iterator[float] | np.ndarray
        if np.isnan(domain.deactivate(low[None].copy())[0, first]):
            values = low[None, own]
        elif domain.one_hot[first]:
            values = np.eye(own.stop - first)
        elif step:
            values = (least + step * i for i in range(round((most - least) / step) + 1))
        else:
            values = np.array([least + rng.random() * max(most - least, 0)])
        special = [] if np.isnan(domain.special[first]) else [domain.special[first]]
        for value in chain(values, special):
            narrow = low.copy(), high.copy()
            narrow[0][own] = narrow[1][own] = value
            yield narrow

    last_rule = {column: i for i, rule in enumerate(domain.conditions) for column in rule.columns}
    order = sorted(range(domain.axes), key=lambda axis: last_rule.get(starts[axis], -1))
    stack = [branches(order[0], domain.low, domain.high)]
    while stack:
        box = next(stack[-1], None)
        if box is None:
            stack.pop()
        elif len(stack) < len(order):
            stack.append(branches(order[len(stack)], *box))
        elif not domain.violations(box[0][None]).any():
            yield domain.points(box[0])
