"""The groups' kernels, compiled: they are the only O(n² D) work that is no matrix product.

With the group's columns i, q = Σ c_i (u_i − u'_i)² and dot = Σ w_i u_i u'_i,

    k_g = height_g / (1 + q)⁴ + curve · dot².

The first term is a rational quadratic: near a squared exponential, with no exponential to take.
Group g owns the rows starts[g] to starts[g + 1] of UT (columns, n), and those entries of c and w.
"""

from typing import Any

import numpy as np
from numba import float64, int64, njit, types

# Read-only types also accept writable arrays, so Ray's views need no second compilation.
_ROW, _MATRIX = (types.Array(float64, ndim, "C", readonly=True) for ndim in (1, 2))
_KERNEL = _MATRIX, types.Array(int64, 1, "C", readonly=True), _ROW, _ROW, _ROW, float64
_OPTIONS: Any = {"cache": True, "fastmath": True, "error_model": "numpy", "nogil": True}
_LANES = 16  # a triangle's rows are rounded up to whole vector registers


@njit((_MATRIX, types.boolean, *_KERNEL), **_OPTIONS)
def cross(Z, lower, UT, starts, c, w, height, curve):  # type: ignore[no-untyped-def]
    """Σ_g k_g between Z (m, columns) and U. With `lower`, only that triangle is right."""
    n = UT.shape[1]
    K, q, dot = np.zeros((len(Z), n)), np.zeros(n), np.zeros(n)
    for a in range(len(Z)):
        stop, k = min((a // _LANES + 1) * _LANES, n) if lower else n, K[a]
        for g in range(len(height)):
            for i in range(starts[g], starts[g + 1] - 1):
                u, z, ci, wz = UT[i], Z[a, i], c[i], w[i] * Z[a, i]
                for b in range(stop):
                    q[b] += ci * (z - u[b]) ** 2
                    dot[b] += wz * u[b]
            i, top = starts[g + 1] - 1, height[g]
            u, z, ci, wz = UT[i], Z[a, i], c[i], w[i] * Z[a, i]
            for b in range(stop):
                r = 1 / (1 + q[b] + ci * (z - u[b]) ** 2)
                k[b] += top * (r * r) ** 2 + curve * (dot[b] + wz * u[b]) ** 2
            if i > starts[g]:
                q.fill(0)
                dot.fill(0)
    return K


@njit((_MATRIX, *_KERNEL), **_OPTIONS)
def by_scales(W, UT, starts, c, w, height, curve):  # type: ignore[no-untyped-def]
    """The derivatives of ½ Σ W ∘ K by log c, log w and log height. W is symmetric."""
    n = UT.shape[1]
    by_c, by_w, by_height = np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(height))
    q, dot, weight = np.zeros(n), np.zeros(n), np.zeros(n)
    for a in range(n):
        stop = min((a // _LANES + 1) * _LANES, n)
        for b in range(a + 1):
            weight[b] = W[a, b] / (1 + (b == a))
        for g in range(len(height)):
            first, end = starts[g], starts[g + 1]
            total = 0.0
            if end == first + 1:  # one pass is twice as fast, and most groups have one column
                u, z, ci, near, along = UT[first], UT[first, a], c[first], 0.0, 0.0
                for b in range(stop):
                    gap = (z - u[b]) ** 2
                    r = 1 / (1 + ci * gap)
                    term = weight[b] * (r * r) ** 2
                    total += term
                    near += term * r * gap
                    along += weight[b] * u[b] ** 2
                by_c[first] += near * height[g]
                by_w[first] += along * w[first] * z * z
            else:
                q.fill(0)
                dot.fill(0)
                for i in range(first, end):
                    u, z, ci, wz = UT[i], UT[i, a], c[i], w[i] * UT[i, a]
                    for b in range(stop):
                        q[b] += ci * (z - u[b]) ** 2
                        dot[b] += wz * u[b]
                for b in range(stop):
                    r = 1 / (1 + q[b])
                    term = weight[b] * (r * r) ** 2
                    total += term
                    q[b], dot[b] = term * r, weight[b] * dot[b]
                for i in range(first, end):
                    u, z, near, along = UT[i], UT[i, a], 0.0, 0.0
                    for b in range(stop):
                        near += q[b] * (z - u[b]) ** 2
                        along += dot[b] * u[b]
                    by_c[i] += near * height[g]
                    by_w[i] += along * z
            by_height[g] += total * height[g]
    return -4 * c * by_c, 2 * curve * w * by_w, by_height


@njit((_MATRIX, _KERNEL[1], _ROW, _ROW, _ROW, float64, float64), **_OPTIONS)
def with_itself(Z, starts, w, p, height, curve, slope):  # type: ignore[no-untyped-def]
    """`Sums.own`."""
    own = np.zeros((len(Z), 4))
    for a in range(len(Z)):
        for g in range(len(height)):
            dot = 0.0
            for i in range(starts[g], starts[g + 1]):
                square = Z[a, i] ** 2
                dot += w[i] * square
                own[a, 0] += slope * w[i] ** 2 * square
                own[a, 1] += p[i] * square
                own[a, 3] += w[i] * square**2
            own[a, 0] += height[g] + curve * dot**2
            own[a, 2] += dot
    return own


@njit((_ROW, _ROW, float64, float64, *_KERNEL), **_OPTIONS)
def by_point(z, weight, own, slope, UT, starts, c, w, height, curve):  # type: ignore[no-untyped-def]
    """The gradient by z of K(z, U) · weight + own · K(z, z), with the linear trend in K."""
    n = UT.shape[1]
    gradient, q, dot = np.zeros(len(z)), np.zeros(n), np.zeros(n)
    for g in range(len(height)):
        q.fill(0)
        dot.fill(0)
        itself = 0.0
        for i in range(starts[g], starts[g + 1]):
            u, zi, ci, wz = UT[i], z[i], c[i], w[i] * z[i]
            itself += 2 * own * wz * zi
            for b in range(n):
                q[b] += ci * (zi - u[b]) ** 2
                dot[b] += wz * u[b]
        for b in range(n):
            r = 1 / (1 + q[b])
            q[b], dot[b] = weight[b] * r * (r * r) ** 2, weight[b] * dot[b]
        for i in range(starts[g], starts[g + 1]):
            u, zi, near, along, trend = UT[i], z[i], 0.0, itself * z[i], 2 * own * z[i]
            for b in range(n):
                near += q[b] * (zi - u[b])
                along += dot[b] * u[b]
                trend += weight[b] * u[b]
            gradient[i] = (
                w[i] * (2 * curve * along + slope * w[i] * trend) - 8 * height[g] * c[i] * near
            )
    return gradient


@njit(inline="always", **_OPTIONS)
def _matern(r2):  # type: ignore[no-untyped-def]
    """(1 + s r + s² r² / 3) e^(−s r), averaged over s ~ Gamma(16, 1/16); and −∂ / ∂r² of that.

    The average of this Matérn-5/2 kernel is nearly the same kernel, and has no exponential.
    """
    r = np.sqrt(max(r2, 0.0))
    t = 1 / (1 + r / 16)
    decay, rt = (((t * t) ** 2) ** 2) ** 2, r * t
    return decay * (1 + rt + 17 / 48 * rt * rt), decay * t * t * (17 / 96) * (1 + 18 / 16 * rt)


@njit((_MATRIX, _MATRIX, _MATRIX, _MATRIX, *[float64] * 4), **_OPTIONS)
def total(additive, dot, own, theirs, shared, twist, rest, reach):  # type: ignore[no-untyped-def]
    """k from its sums. `own` is as in `Sums`, and `theirs` (3, n) its last three for U."""
    K, norm, F2, F4 = np.empty(dot.shape), theirs[0], theirs[1], theirs[2]
    for a in range(len(K)):
        k, sums, dots = K[a], additive[a], dot[a]
        length, f2, f4 = own[a, 1], shared * own[a, 2], shared * own[a, 3]
        for b in range(len(k)):
            smooth, _ = _matern(5 * reach * (length + norm[b] - 2 * dots[b]))
            k[b] = 1 + sums[b] + f2 * F2[b] + f4 * F4[b] + twist * dots[b] ** 2 + rest * smooth
    return K


@njit((_MATRIX, _MATRIX, _MATRIX, _MATRIX, *[float64] * 3), **_OPTIONS)
def by_joint(W, dot, own, theirs, twist, rest, reach):  # type: ignore[no-untyped-def]
    """Derivatives of ½ Σ W ∘ k: by dot; by a row's norm, doubled; by log twist, rest and reach."""
    by_dot, by_norm, norm = np.empty(dot.shape), np.empty(len(W)), theirs[0]
    twisted = rested = reached = 0.0
    for a in range(len(W)):
        out, weight, dots, length, pulled = by_dot[a], W[a], dot[a], own[a, 1], 0.0
        for b in range(len(out)):
            r2 = 5 * reach * (length + norm[b] - 2 * dots[b])
            smooth, fall = _matern(r2)
            pull = 5 * reach * rest * weight[b] * fall
            out[b] = pull + twist * weight[b] * dots[b]
            pulled += pull
            twisted += weight[b] * dots[b] ** 2
            rested += weight[b] * smooth
            reached += weight[b] * fall * r2
        by_norm[a] = -pulled
    return by_dot, by_norm, (twist * twisted / 2, rest * rested / 2, -rest * reached / 2)
