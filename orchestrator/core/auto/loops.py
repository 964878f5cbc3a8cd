"""The covariance function of `covariance`, compiled.

With the group's columns i, q = Σ c_i (u_i − u'_i)² and dot = Σ w_i u_i u'_i,

    k_g = height_g / (1 + q)⁴ + curve · dot².

The first term is a rational quadratic: near a squared exponential, with no exponential to take.
Group g owns the rows starts[g] to starts[g + 1] of UT (columns, n), and of c, w and p.
"""

from typing import Any

import numpy as np
from numba import boolean, float64, int64, njit, types

# Read-only types also accept writable arrays, so Ray's views need no second compilation.
_ROW, _MATRIX = (types.Array(float64, ndim, "C", readonly=True) for ndim in (1, 2))
_KERNEL = _MATRIX, types.Array(int64, 1, "C", readonly=True), _ROW, _ROW, _ROW, _ROW, _ROW
_OPTIONS: Any = {"cache": True, "fastmath": True, "error_model": "numpy", "nogil": True}
_LANES = 16  # a triangle's rows are rounded up to whole vector registers
_WIGGLE, _CURVE, _SLOPE, _SHARED, _TWIST, _REST, _REACH = range(7)  # places in `s`, as in `Scales`


@njit((_MATRIX, boolean, int64, int64, *_KERNEL), **_OPTIONS)
def sums(Z, lower, first, end, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """`Sums` over the groups from `first` to `end`, whose columns Z holds.

    With `lower`, only that triangle is right.
    """
    n, offset, curve = UT.shape[1], starts[first], s[_CURVE]
    K, J, own = np.zeros((len(Z), n)), np.zeros((len(Z), n)), np.zeros((len(Z), 4))
    q, dot = np.zeros(n), np.zeros(n)
    for a in range(len(Z)):
        stop, k, joint = min((a // _LANES + 1) * _LANES, n) if lower else n, K[a], J[a]
        for g in range(first, end):
            top, itself = height[g], 0.0
            for i in range(starts[g], starts[g + 1]):
                u, z, ci = UT[i], Z[a, i - offset], c[i]
                wz, pz, trend = w[i] * z, p[i] * z, s[_SLOPE] * w[i] ** 2 * z
                itself += wz * z
                own[a, 0] += trend * z
                own[a, 1] += pz * z
                own[a, 3] += wz * z * z * z
                if starts[g + 1] == starts[g] + 1:  # most groups have one column
                    for b in range(stop):
                        r = 1 / (1 + ci * (z - u[b]) ** 2)
                        k[b] += top * (r * r) ** 2 + (curve * wz * wz * u[b] + trend) * u[b]
                        joint[b] += pz * u[b]
                else:
                    for b in range(stop):
                        q[b] += ci * (z - u[b]) ** 2
                        dot[b] += wz * u[b]
                    for b in range(stop):
                        k[b] += trend * u[b]
                        joint[b] += pz * u[b]
            if starts[g + 1] > starts[g] + 1:
                for b in range(stop):
                    r = 1 / (1 + q[b])
                    k[b] += top * (r * r) ** 2 + curve * dot[b] ** 2
                    q[b] = dot[b] = 0
            own[a, 0] += top + curve * itself**2
            own[a, 2] += itself
    return K, J, own


@njit(inline="always", **_OPTIONS)
def _matern(r2):  # type: ignore[no-untyped-def]
    """(1 + s r + s² r² / 3) e^(−s r), averaged over s ~ Gamma(16, 1/16); and −∂ / ∂r² of that.

    The average of this Matérn-5/2 kernel is nearly the same kernel, and has no exponential.
    """
    r = np.sqrt(max(r2, 0.0))
    t = 1 / (1 + r / 16)
    decay, rt = (((t * t) ** 2) ** 2) ** 2, r * t
    return decay * (1 + rt + 17 / 48 * rt * rt), decay * t * t * (17 / 96) * (1 + 18 / 16 * rt)


@njit((_MATRIX, _MATRIX, _MATRIX, boolean, _MATRIX, _ROW), **_OPTIONS)
def total(additive, dot, own, lower, theirs, s):  # type: ignore[no-untyped-def]
    """k from its sums, and each point's own variance."""
    shared, twist, rest, reach = s[_SHARED], s[_TWIST], s[_REST], 5 * s[_REACH]
    K, variance = np.zeros(dot.shape), np.zeros(len(dot))
    norm, F2, F4 = theirs[0], theirs[1], theirs[2]
    for a in range(len(K)):
        k, summed, dots = K[a], additive[a], dot[a]
        length, f2, f4 = own[a, 1], shared * own[a, 2], shared * own[a, 3]
        for b in range(a + 1 if lower else len(k)):
            smooth, _ = _matern(reach * (length + norm[b] - 2 * dots[b]))
            k[b] = 1 + summed[b] + f2 * F2[b] + f4 * F4[b] + twist * dots[b] ** 2 + rest * smooth
        variance[a] = 1 + own[a, 0] + f2 * own[a, 2] + f4 * own[a, 3] + twist * length**2 + rest
    return K, variance


@njit((_ROW, _ROW, _ROW, _ROW, float64, _MATRIX, *_KERNEL), **_OPTIONS)
def by_point(z, joint, own, weight, mine, theirs, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """The gradient by z of k(z, U) · weight + mine · k(z, z). `joint` and `own` are z's sums."""
    n, twist, reach = UT.shape[1], s[_TWIST], 5 * s[_REACH]
    gradient, q, dot, by_joint = np.zeros(len(z)), np.zeros(n), np.zeros(n), np.zeros(n)
    by_norm, f2, f4 = 2 * mine * twist * own[1], 2 * mine * own[2], 2 * mine * own[3]
    for b in range(n):
        _, fall = _matern(reach * (own[1] + theirs[0, b] - 2 * joint[b]))
        pull = reach * s[_REST] * weight[b] * fall
        by_joint[b] = pull + twist * weight[b] * joint[b]
        by_norm -= pull
        f2 += weight[b] * theirs[1, b]
        f4 += weight[b] * theirs[2, b]
    for g in range(len(height)):
        itself = 0.0
        for i in range(starts[g], starts[g + 1]):
            u, zi, ci, wz = UT[i], z[i], c[i], w[i] * z[i]
            itself += 2 * mine * wz * zi
            for b in range(n):
                q[b] += ci * (zi - u[b]) ** 2
                dot[b] += wz * u[b]
        for b in range(n):
            r = 1 / (1 + q[b])
            q[b], dot[b] = weight[b] * r * (r * r) ** 2, weight[b] * dot[b]
        for i in range(starts[g], starts[g + 1]):
            u, zi = UT[i], z[i]
            near, along, trend, jointly = 0.0, itself * zi, 2 * mine * zi, by_norm * zi
            for b in range(n):
                near += q[b] * (zi - u[b])
                along += dot[b] * u[b]
                trend += weight[b] * u[b]
                jointly += by_joint[b] * u[b]
            shape = s[_SHARED] * zi * (2 * f2 + 4 * f4 * zi * zi)
            alone = 2 * s[_CURVE] * along + s[_SLOPE] * w[i] * trend + shape
            gradient[i] = w[i] * alone - 8 * height[g] * c[i] * near + 2 * p[i] * jointly
        for b in range(n):
            q[b] = dot[b] = 0
    return gradient


@njit((_ROW, _MATRIX, _MATRIX, _MATRIX, *_KERNEL), **_OPTIONS)
def by_scales(alpha, precision, J, theirs, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """The derivatives of the log likelihood, ½ Σ (α αᵀ − K⁻¹) ∘ k, from the lower triangles.

    They are by the log of each scale: those in `s`, then the columns' w, p and c.
    """
    n, twist, rest, reach = UT.shape[1], s[_TWIST], s[_REST], 5 * s[_REACH]
    by_c, by_w, by_p, by_s = np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(s))
    q, dot, weight, pull, turn = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    shaped, norm, F2, F4 = np.zeros((2, n)), theirs[0], theirs[1], theirs[2]
    for a in range(n):
        stop, joint, inverse = min((a // _LANES + 1) * _LANES, n), J[a], precision[a]
        twisted = rested = reached = f2 = f4 = 0.0
        for b in range(a + 1):
            weight[b] = alpha[a] * alpha[b] - inverse[b]
        weight[a] /= 2
        for b in range(a + 1):
            r2 = reach * (norm[a] + norm[b] - 2 * joint[b])
            smooth, fall = _matern(r2)
            pull[b], turn[b] = weight[b] * fall, weight[b] * joint[b]
            twisted += turn[b] * joint[b]
            rested += weight[b] * smooth
            reached += pull[b] * r2
        for b in range(a + 1):
            f2 += weight[b] * F2[b]
            f4 += weight[b] * F4[b]
            shaped[0, b] += weight[b] * F2[a]
            shaped[1, b] += weight[b] * F4[a]
        shaped[0, a] += f2
        shaped[1, a] += f4
        by_s[_TWIST] += twist * twisted
        by_s[_REST] += rest * rested
        by_s[_REACH] -= rest * reached
        for g in range(len(height)):
            first, end, summed = starts[g], starts[g + 1], 0.0
            if end > first + 1:
                for b in range(stop):
                    q[b] = dot[b] = 0
                for i in range(first, end):
                    u, z, ci, wz = UT[i], UT[i, a], c[i], w[i] * UT[i, a]
                    for b in range(stop):
                        q[b] += ci * (z - u[b]) ** 2
                        dot[b] += wz * u[b]
                for b in range(stop):
                    r = 1 / (1 + q[b])
                    term = weight[b] * (r * r) ** 2
                    summed += term
                    q[b], dot[b] = term * r, weight[b] * dot[b]
            for i in range(first, end):
                u, z, ci = UT[i], UT[i, a], c[i]
                near = along = trend = apart = turned = 0.0
                if end > first + 1:
                    for b in range(stop):
                        near += q[b] * (z - u[b]) ** 2
                        along += dot[b] * u[b]
                else:  # in one pass
                    for b in range(stop):
                        gap = (z - u[b]) ** 2
                        r = 1 / (1 + ci * gap)
                        term = weight[b] * (r * r) ** 2
                        summed += term
                        near += term * r * gap
                        along += weight[b] * u[b] ** 2
                    along *= w[i] * z
                for b in range(stop):
                    trend += weight[b] * u[b]
                    apart += pull[b] * (z - u[b]) ** 2
                    turned += turn[b] * u[b]
                curved, sloped = s[_CURVE] * w[i] * z * along, s[_SLOPE] * w[i] ** 2 * z * trend
                by_c[i] -= 4 * ci * height[g] * near
                by_w[i] += 2 * (curved + sloped)
                by_p[i] += p[i] * (2 * twist * z * turned - reach * rest * apart)
                by_s[_CURVE] += curved
                by_s[_SLOPE] += sloped
            by_s[_WIGGLE] += summed * height[g]
            for i in range(first, end):
                by_w[i] += 2 * summed * s[_WIGGLE] * w[i] ** 2
    for i in range(len(c)):
        shape = 0.0
        for b in range(n):
            shape += UT[i, b] ** 2 * (shaped[0, b] + UT[i, b] ** 2 * shaped[1, b])
        by_w[i] += s[_SHARED] * w[i] * shape
        by_s[_SHARED] += s[_SHARED] * w[i] * shape / 2
    return by_s, by_w, by_p, by_c
