"""The covariance function of `covariance`, compiled.

With the group's columns i, q = Σ c_i (u_i − u'_i)² and dot = Σ w_i u_i u'_i,

    k_g = height_g / (1 + q)⁴ + quadratic · dot².

The first term is a rational quadratic: near a squared exponential, with no exponential to take.
Group g owns the rows starts[g] to starts[g + 1] of UT (columns, n), and of c, w and p.
"""

from typing import Any

import numpy as np
from numba import boolean, float64, int64, njit, types

from orchestrator.models.compiling import compiled

# Read-only types also accept writable arrays, so Ray's views need no second compilation.
_ROW, _MATRIX = (types.Array(float64, ndim, "C", readonly=True) for ndim in (1, 2))
_KERNEL = _MATRIX, types.Array(int64, 1, "C", readonly=True), _ROW, _ROW, _ROW, _ROW, _ROW
_OPTIONS: Any = {"fastmath": True, "error_model": "numpy", "nogil": True}
_LANES = 16  # a triangle's rows are rounded up to whole vector registers
_RQ, _QUADRATIC, _LINEAR, _SHARED, _POLYNOMIAL, _MATERN, _ARD = range(
    7
)  # places in `s`, as in `Scales`


@compiled((_MATRIX, boolean, int64, int64, *_KERNEL), **_OPTIONS)
def sums(Z, lower, first, end, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """`Sums` over the groups from `first` to `end`, whose columns Z holds.

    With `lower`, only that triangle is right.
    """
    n, offset, quadratic = UT.shape[1], starts[first], s[_QUADRATIC]
    K, J, own = np.zeros((len(Z), n)), np.zeros((len(Z), n)), np.zeros((len(Z), 4))
    q, dot = np.zeros(n), np.zeros(n)
    for a in range(len(Z)):
        stop, k, joint = min((a // _LANES + 1) * _LANES, n) if lower else n, K[a], J[a]
        for g in range(first, end):
            top, itself = height[g], 0.0
            for i in range(starts[g], starts[g + 1]):
                u, z, ci = UT[i], Z[a, i - offset], c[i]
                wz, pz, trend = w[i] * z, p[i] * z, s[_LINEAR] * w[i] ** 2 * z
                itself += wz * z
                own[a, 0] += trend * z
                own[a, 1] += pz * z
                own[a, 3] += wz * z * z * z
                if starts[g + 1] == starts[g] + 1:  # most groups have one column
                    for b in range(stop):
                        r = 1 / (1 + ci * (z - u[b]) ** 2)
                        k[b] += top * (r * r) ** 2 + (quadratic * wz * wz * u[b] + trend) * u[b]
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
                    k[b] += top * (r * r) ** 2 + quadratic * dot[b] ** 2
                    q[b] = dot[b] = 0
            own[a, 0] += top + quadratic * itself**2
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


@compiled((_MATRIX, _MATRIX, _MATRIX, boolean, _MATRIX, _ROW), **_OPTIONS)
def total(additive, dot, own, lower, theirs, s):  # type: ignore[no-untyped-def]
    """k from its sums, and each point's own variance."""
    shared, polynomial, matern, ard = s[_SHARED], s[_POLYNOMIAL], s[_MATERN], 5 * s[_ARD]
    K, variance = np.zeros(dot.shape), np.zeros(len(dot))
    norm, F2, F4 = theirs[0], theirs[1], theirs[2]
    for a in range(len(K)):
        k, summed, dots = K[a], additive[a], dot[a]
        length, f2, f4 = own[a, 1], shared * own[a, 2], shared * own[a, 3]
        for b in range(a + 1 if lower else len(k)):
            smooth, _ = _matern(ard * (length + norm[b] - 2 * dots[b]))
            k[b] = (
                1
                + summed[b]
                + f2 * F2[b]
                + f4 * F4[b]
                + polynomial * dots[b] ** 2
                + matern * smooth
            )
        variance[a] = (
            1 + own[a, 0] + f2 * own[a, 2] + f4 * own[a, 3] + polynomial * length**2 + matern
        )
    return K, variance


@compiled((_ROW, _ROW, _ROW, _ROW, float64, _MATRIX, *_KERNEL), **_OPTIONS)
def by_point(z, joint, own, weight, mine, theirs, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """The gradient by z of k(z, U) · weight + mine · k(z, z). `joint` and `own` are z's sums."""
    n, polynomial, ard = UT.shape[1], s[_POLYNOMIAL], 5 * s[_ARD]
    gradient, q, dot, by_joint = np.zeros(len(z)), np.zeros(n), np.zeros(n), np.zeros(n)
    by_norm, f2, f4 = 2 * mine * polynomial * own[1], 2 * mine * own[2], 2 * mine * own[3]
    for b in range(n):
        _, fall = _matern(ard * (own[1] + theirs[0, b] - 2 * joint[b]))
        pull = ard * s[_MATERN] * weight[b] * fall
        by_joint[b] = pull + polynomial * weight[b] * joint[b]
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
            alone = 2 * s[_QUADRATIC] * along + s[_LINEAR] * w[i] * trend + shape
            gradient[i] = w[i] * alone - 8 * height[g] * c[i] * near + 2 * p[i] * jointly
        for b in range(n):
            q[b] = dot[b] = 0
    return gradient


@compiled((_ROW, _MATRIX, _MATRIX, _MATRIX, *_KERNEL), **_OPTIONS)
def by_scales(alpha, precision, J, theirs, UT, starts, c, w, p, height, s):  # type: ignore[no-untyped-def]
    """The derivatives of the log likelihood, ½ Σ (α αᵀ − K⁻¹) ∘ k, from the lower triangles.

    They are by the log of each scale: those in `s`, then the columns' w, p and c.
    """
    n, polynomial, matern, ard = UT.shape[1], s[_POLYNOMIAL], s[_MATERN], 5 * s[_ARD]
    by_c, by_w, by_p, by_s = np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(c)), np.zeros(len(s))
    q, dot, weight, pull, turn = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    shaped, norm, F2, F4 = np.zeros((2, n)), theirs[0], theirs[1], theirs[2]
    for a in range(n):
        stop, joint, inverse = min((a // _LANES + 1) * _LANES, n), J[a], precision[a]
        by_polynomial = by_matern = by_ard = f2 = f4 = 0.0
        for b in range(a + 1):
            weight[b] = alpha[a] * alpha[b] - inverse[b]
        weight[a] /= 2
        for b in range(a + 1):
            r2 = ard * (norm[a] + norm[b] - 2 * joint[b])
            smooth, fall = _matern(r2)
            pull[b], turn[b] = weight[b] * fall, weight[b] * joint[b]
            by_polynomial += turn[b] * joint[b]
            by_matern += weight[b] * smooth
            by_ard += pull[b] * r2
        for b in range(a + 1):
            f2 += weight[b] * F2[b]
            f4 += weight[b] * F4[b]
            shaped[0, b] += weight[b] * F2[a]
            shaped[1, b] += weight[b] * F4[a]
        shaped[0, a] += f2
        shaped[1, a] += f4
        by_s[_POLYNOMIAL] += polynomial * by_polynomial
        by_s[_MATERN] += matern * by_matern
        by_s[_ARD] -= matern * by_ard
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
                curved, sloped = (
                    s[_QUADRATIC] * w[i] * z * along,
                    s[_LINEAR] * w[i] ** 2 * z * trend,
                )
                by_c[i] -= 4 * ci * height[g] * near
                by_w[i] += 2 * (curved + sloped)
                by_p[i] += p[i] * (2 * polynomial * z * turned - ard * matern * apart)
                by_s[_QUADRATIC] += curved
                by_s[_LINEAR] += sloped
            by_s[_RQ] += summed * height[g]
            for i in range(first, end):
                by_w[i] += 2 * summed * s[_RQ] * w[i] ** 2
    for i in range(len(c)):
        shape = 0.0
        for b in range(n):
            shape += UT[i, b] ** 2 * (shaped[0, b] + UT[i, b] ** 2 * shaped[1, b])
        by_w[i] += s[_SHARED] * w[i] * shape
        by_s[_SHARED] += s[_SHARED] * w[i] * shape / 2
    return by_s, by_w, by_p, by_c
