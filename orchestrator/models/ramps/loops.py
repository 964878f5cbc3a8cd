"""The values and slopes of terms, as compiled loops.

A term is a (FACTORS, 3) array, with a ramp's column, knot and width in each row. The ramp is half
way up at its knot, and a negative width makes it fall. Unused rows come last, with a column of −1.
"""

# mypy: allow-untyped-defs

from typing import Any

import numpy as np
from numba import float64, int64, njit, types

from orchestrator.models.compiling import compiled
from orchestrator.models.ramps.curves import COLUMN, FACTORS, KNOT, WIDTH

ROW = types.Array(float64, 1, "C", readonly=True)
MATRIX = types.Array(float64, 2, "C", readonly=True)
_TERMS = types.Array(float64, 3, "C", readonly=True)
_INDICES = types.Array(int64, 1, "C", readonly=True)
OPTIONS: Any = {"fastmath": True, "error_model": "numpy", "nogil": True}


@njit(**OPTIONS)
def fill(XT, term, height, out):
    """Writes the term's value at each point. XT is (D, n)."""
    for point in range(len(out)):
        out[point] = height
    for factor in range(FACTORS):
        column = int(term[factor, COLUMN])
        if column < 0:
            break
        knot = term[factor, KNOT]
        steepness = 1 / term[factor, WIDTH]
        for point in range(len(out)):
            t = min(max((XT[column, point] - knot) * steepness + 0.5, 0.0), 1.0)
            out[point] *= t * t * (3 - 2 * t)


@compiled((MATRIX, _TERMS, ROW, _INDICES, int64), **OPTIONS)
def values(XT, terms, heights, curve_of, count):
    """(curves, n): the sum of each curve's terms."""
    points = XT.shape[1]
    sums = np.zeros((count, points))
    one = np.empty(points)
    for term in range(len(terms)):
        fill(XT, terms[term], heights[term], one)
        for point in range(points):
            sums[curve_of[term], point] += one[point]
    return sums


@compiled((ROW, _TERMS, ROW, _INDICES, ROW), **OPTIONS)
def gradient(z, terms, heights, curve_of, weights):
    """(D,): of the weighted sum of the curves, at one point."""
    total = np.zeros(len(z))
    levels = np.empty(FACTORS)
    slopes = np.empty(FACTORS)
    for term in range(len(terms)):
        used = 0
        while used < FACTORS and terms[term, used, COLUMN] >= 0:
            column, knot, width = terms[term, used]
            t = min(max((z[int(column)] - knot) / width + 0.5, 0.0), 1.0)
            levels[used] = t * t * (3 - 2 * t)
            slopes[used] = 6 * t * (1 - t) / width
            used += 1
        for factor in range(used):
            product = heights[term] * weights[curve_of[term]] * slopes[factor]
            for other in range(used):
                if other != factor:
                    product *= levels[other]
            total[int(terms[term, factor, COLUMN])] += product
    return total
