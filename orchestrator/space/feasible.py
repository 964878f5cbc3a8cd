"""Moves a point of the cube to a nearby one that satisfies the domain's constraints.

Linear constraints are met by a mixed-integer program, and products by a random search.
"""

from dataclasses import replace

import numpy as np
import scipy

from orchestrator.space.domain import Domain

_DRAWS = 500  # among which a point that meets the products is sought
_REPAIRED = 20  # of those are moved onto the linear constraints, if none is feasible
_NEAREST = 8  # feasible draws, towards which the search walks from its start
_STRIDES = 64  # of each such walk
_MARGINS = 1e-5, 1e-9, 0.0  # the program first aims a little inside, to stay clear of rounding
_TINY = 1e-300


def project(domain: Domain, z: np.ndarray) -> np.ndarray | None:
    """A feasible point near z, or None if none is found."""
    if not domain.polynomials:
        return _project_linear(domain, z)
    linear = replace(domain, polynomials=())
    start = _project_linear(linear, z)
    if start is None or domain.feasible(start[None])[0]:
        return start

    draws = _draws_around(domain, start)
    if not domain.feasible(draws).any():
        repaired = [_project_linear(linear, draw) for draw in draws[:_REPAIRED]]
        draws = np.array([start if point is None else point for point in repaired])

    targets = _nearest_feasible(domain, draws, start)
    shares = np.linspace(0, 1, _STRIDES + 1)[1:, None, None]
    on_the_way = (start + shares * (targets - start)).reshape(-1, domain.dim)
    nearest = _nearest_feasible(domain, on_the_way, start)
    return nearest[0] if len(nearest) else None


def _draws_around(domain: Domain, start: np.ndarray) -> np.ndarray:
    """(draws, D): the start, with some of the columns that occur in products drawn anew."""
    rng = np.random.default_rng(0)
    used = np.zeros(domain.dim, dtype=bool)
    for polynomial in domain.polynomials:
        for factor in polynomial.factors:
            used[factor.columns] = True
    lots = rng.random((_DRAWS, domain.dim))
    share_moved = rng.random((_DRAWS, 1)) + 0.1
    near_the_bounds = rng.beta(0.3, 0.3, lots.shape)
    draws = np.where(used & (lots < share_moved), near_the_bounds, start)
    draws[0, used] = 0
    draws[1, used] = 1
    return draws


def _nearest_feasible(domain: Domain, points: np.ndarray, start: np.ndarray) -> np.ndarray:
    feasible = points[domain.feasible(points)]
    distances = np.square(feasible - start).sum(1)
    return feasible[np.argsort(distances)[:_NEAREST]]


def _project_linear(domain: Domain, z: np.ndarray) -> np.ndarray | None:
    if domain.feasible(z[None])[0]:
        return z
    used = np.count_nonzero(domain.A, axis=0) > 0
    for block in domain.blocks:
        used[block] = used[block].any()
    V = domain.values(z[None])
    program = _Program(domain, z, used)
    for margin in _MARGINS:
        solution = program.solve(margin)
        if solution is None:
            continue
        V[0, used] = solution
        point = domain.points(V.clip(domain.low, domain.high))[0]
        moved = np.where(used, point, z)
        if domain.feasible(moved[None])[0]:
            return moved
    return None


class _Program:
    """Minimises the moves of the k used columns from z: their sum, plus k times the largest.

    A column's value is `low + unit · u`, so that u is a whole number on a grid, and from 0 to 1
    elsewhere. A move is measured in the cube. The variables are u (k), the moves (k), and the
    largest move (1).
    """

    def __init__(self, domain: Domain, z: np.ndarray, used: np.ndarray) -> None:
        self.low = domain.low[used]
        self.on_grid = domain.step[used] > 0
        self.width = domain.high[used] - self.low
        self.unit = np.where(self.width > 0, self.width, 1)
        self.unit = np.where(self.on_grid, domain.step[used], self.unit)

        # A step of 1 in u is a step of `cost` in the cube.
        cost = np.clip(self.unit / np.maximum(domain.stretch(z)[used], _TINY), 1e-9, 1e3)
        u_at_z = (domain.values(z[None])[0, used] - self.low) / self.unit
        self.start = cost * u_at_z

        # The constraints in terms of u, each scaled so that its largest coefficient is 1.
        A = domain.A[:, used] * self.unit
        norm = np.abs(A).max(1, initial=_TINY)
        A = A / norm[:, None]
        offset = domain.A[:, used] @ self.low
        with np.errstate(over="ignore"):
            self.lower = (domain.lower - offset) / norm
            self.upper = (domain.upper - offset) / norm
        self.takes_margin = A[:, ~self.on_grid].any(1) & (domain.lower < domain.upper)

        columns = np.flatnonzero(used)
        one_hot_sums = [
            (block.start <= columns) & (columns < block.stop)
            for block in domain.blocks
            if used[block.start]
        ]
        self.blocks = len(one_hot_sums)
        in_cube = scipy.sparse.diags_array(cost)
        identity = scipy.sparse.eye_array(len(columns))
        minus_ones = scipy.sparse.coo_array(-np.ones((len(columns), 1)))
        self.matrix = scipy.sparse.block_array(
            [
                [scipy.sparse.coo_array(np.vstack([A, *one_hot_sums])), None, None],
                [in_cube, -identity, None],  # a move is at least the rise from the start
                [-in_cube, -identity, None],  # and at least the fall
                [None, identity, minus_ones],  # no move exceeds the largest
            ]
        )

    def solve(self, margin: float) -> np.ndarray | None:
        """(k,): the values of the used columns, at least `margin` inside the inequalities."""
        k = len(self.low)
        ones = np.ones(self.blocks)
        upper = self.upper - margin * self.takes_margin
        row_lows = np.r_[self.lower, ones, np.full(3 * k, -np.inf)]
        row_highs = np.r_[upper, ones, self.start, -self.start, np.zeros(k)]
        highest_u = self.width / self.unit + np.where(self.on_grid, 1e-9, 0)
        found = scipy.optimize.milp(
            np.r_[np.zeros(k), np.ones(k), k],
            constraints=scipy.optimize.LinearConstraint(self.matrix, row_lows, row_highs),
            integrality=np.r_[self.on_grid, np.zeros(k + 1)],
            bounds=(0, np.r_[highest_u, np.full(k + 1, np.inf)]),
            options={"mip_rel_gap": 0.3, "node_limit": 10_000},
        )
        if found.x is None:
            return None
        u = found.x[:k]
        return self.low + self.unit * np.where(self.on_grid, np.rint(u), u)
