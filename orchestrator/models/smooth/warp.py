"""A learned, increasing transform of the losses, which tames heavy tails."""

from typing import NamedTuple

import numpy as np


def relative_gaps(losses: np.ndarray) -> np.ndarray:
    """How far each loss is above the least, in units of a typical such distance."""
    gaps = losses / 2 - losses.min() / 2
    if not gaps.any():
        return gaps
    above = np.sort(gaps[gaps > 0])
    typical = above[(len(above) - 1) // 2]
    with np.errstate(over="ignore"):
        return np.minimum(gaps / typical, 1e12)


class Warped(NamedTuple):
    y: np.ndarray  # standardised
    log_jacobian: float
    y_by: np.ndarray  # (2, n): the derivatives of y by power and by log offset
    jacobian_by: np.ndarray  # (2,)


def warp(gaps: np.ndarray, power: float, log_offset: float) -> Warped:
    """Box-Cox: y ∝ (1 + gap / offset)^power. A power of 1 changes nothing, and 0 is a log."""
    n, power = len(gaps), power if abs(power) > 1e-6 else 1e-6
    if not gaps.any():
        return Warped(gaps, 0.0, np.zeros((2, n)), np.zeros(2))
    t = np.log1p(gaps * np.exp(-log_offset))
    t_by, raw = np.expm1(-t), np.expm1(power * t) / power
    slope = 1 + power * raw
    rows = np.array([raw, (t * slope - raw) / power, slope * t_by])
    rows -= rows.sum(1, keepdims=True) / n
    spread = np.sqrt(rows[0] @ rows[0] / n)
    y, raw_by = rows[0] / spread, rows[1:] / spread
    spread_by = raw_by @ y / n
    log_jacobian = (power - 1) * t.sum() - n * (log_offset + np.log(spread))
    jacobian_by = np.array([t.sum(), (power - 1) * t_by.sum() - n]) - n * spread_by
    return Warped(y, log_jacobian, raw_by - spread_by[:, None] * y, jacobian_by)
