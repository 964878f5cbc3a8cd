"""The model's covariance function and its derivatives.

    k = 1 + Σ_g k_g                         each group's wiggle and curvature: see `loops`
        + slope · Σ w_i² u_i u'_i           a linear trend
        + shared · Σ_(p=2,4) F_p F'_p       a shape common to all columns: F_p = Σ w_i u_i^p
        + twist · (Σ p_i u_i u'_i)²         curvature between any two columns
        + rest · Matérn-5/2(reach · Σ p_i (u_i − u'_i)²)     whatever else is not additive

The weights w (Σ w² = 1) and p (Σ p = 1) say how much each column matters, alone and jointly.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.core.auto import loops


class Scales(NamedTuple):
    wiggle: float
    curve: float
    slope: float
    shared: float
    twist: float
    rest: float
    reach: float
    w: np.ndarray
    p: np.ndarray
    c: np.ndarray

    def relevance(self) -> np.ndarray:
        """Each column's share of the whole, alone and jointly."""
        return (self.w / self.w.sum() + self.p) / 2


class Sums(NamedTuple):
    """What k needs of m points, as sums over columns, so that one group's part can be swapped."""

    additive: np.ndarray  # (m, n): Σ_g k_g and the trend
    dot: np.ndarray  # (m, n): Σ p u u'
    own: np.ndarray  # (m, 4): the two above for a point with itself, then F_2 and F_4


@dataclass(frozen=True)
class Covariance:
    """Between any points and the observed ones. Columns are ordered by group."""

    UT: np.ndarray  # (D, n)
    starts: np.ndarray  # group g has the columns from starts[g] to starts[g + 1]
    scales: Scales
    height: np.ndarray  # (M,): the groups' amplitudes, wiggle · Σ w²
    theirs: np.ndarray  # (3, n): Σ p u², F_2 and F_4 of the observed points

    @classmethod
    def of(cls, U: np.ndarray, starts: np.ndarray, scales: Scales) -> "Covariance":
        height = scales.wiggle * np.add.reduceat(scales.w**2, starts[:-1])
        squares = U * U
        theirs = np.array([squares @ scales.p, squares @ scales.w, (squares * squares) @ scales.w])
        return cls(np.ascontiguousarray(U.T), starts, scales, height, theirs)

    @property
    def _groups(self) -> tuple[Any, ...]:
        return self.UT, self.starts, self.scales.c, self.scales.w, self.height, self.scales.curve

    def sums(self, Z: np.ndarray, group: int | None = None, *, lower: bool = False) -> Sums:
        """Over all columns for Z (m, D), or over one group's for Z (m, d)."""
        s, (UT, starts, c, w, height, _) = self.scales, self._groups
        Z, p = np.ascontiguousarray(Z), s.p
        if group is not None:
            own = slice(starts[group], starts[group + 1])
            UT, c, w, p, height = UT[own], c[own], w[own], p[own], height[group : group + 1]
            starts = starts[group : group + 2] - own.start
        additive = loops.cross(Z, lower, UT, starts, c, w, height, s.curve)
        additive += np.dot(Z * (s.slope * w * w), UT)
        alone = loops.with_itself(Z, starts, w, p, height, s.curve, s.slope)
        return Sums(additive, np.dot(Z * p, UT), alone)

    def total(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        """k (m, n), and each point's own variance (m,)."""
        s = self.scales
        k = loops.total(*sums, self.theirs, s.shared, s.twist, s.rest, s.reach)
        return k, sums.own[:, 0] + np.square(sums.own) @ [
            0,
            s.twist,
            s.shared,
            s.shared,
        ] + 1 + s.rest

    def _by_joint(self, sums: Sums, W: np.ndarray) -> tuple[Any, ...]:
        s = self.scales
        return loops.by_joint(W, sums.dot, sums.own, self.theirs, s.twist, s.rest, s.reach)

    def by_point(self, z: np.ndarray, sums: Sums, weight: np.ndarray, own: float) -> np.ndarray:
        """The gradient by z of k(z, U) · weight + own · k(z, z)."""
        s, (by_dot, by_norm, _) = self.scales, self._by_joint(sums, weight[None])
        shape = s.shared * (self.theirs[1:] @ weight + 2 * own * sums.own[0, 2:])
        gradient = loops.by_point(z, weight, own, s.slope, *self._groups)
        gradient += s.w * z * (2 * shape[0] + 4 * shape[1] * z * z)
        along = by_norm[0] + 2 * own * s.twist * sums.own[0, 1]
        return gradient + 2 * s.p * (self.UT @ by_dot[0] + along * z)

    def by_scales(self, sums: Sums, W: np.ndarray) -> Scales:
        """The derivatives of ½ Σ W ∘ k(U, U) by the log of each scale. W is symmetric."""
        s, UT = self.scales, self.UT
        by_c, curved, by_height = loops.by_scales(W, *self._groups)
        wiggled = np.repeat(by_height / self.height, np.diff(self.starts)) * s.wiggle * s.w**2
        sloped = s.slope * s.w**2 * np.einsum("in,in->i", UT @ W, UT)
        squares, FW = UT * UT, s.shared * self.theirs[1:] @ W
        shaped = s.w * (squares @ FW[0] + (squares * squares) @ FW[1])
        by_dot, by_norm, joint = self._by_joint(sums, W)
        alone = by_height.sum(), curved.sum() / 2, sloped.sum() / 2, shaped.sum() / 2
        by_p = s.p * (np.einsum("in,in->i", UT @ by_dot, UT) + squares @ by_norm)
        return Scales._make([*alone, *joint, 2 * wiggled + curved + sloped + shaped, by_p, by_c])
