"""Proposes partitions, from a model in which every pair of columns may have a term β u_i u_j.

β is normal if i and j share a group, and 0 otherwise. Expectation propagation alternates between
the two halves of that model. Given Gaussian stand-ins for all other β, the data give each pair a
Bayes factor. Given those, Gibbs sampling of the partition gives each pair's chance of sharing a
group, which updates its stand-in. So evidence for (i, j) and (j, k) also speaks for (i, k).
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.sparse.csgraph import connected_components

from orchestrator.core.auto.covariance import Covariance
from orchestrator.core.auto.fitting import Data, Hyper
from orchestrator.core.auto.knobs import K
from orchestrator.core.linalg import factorise


@dataclass(frozen=True)
class Screen:
    hyper: Hyper
    axis_of: np.ndarray  # for each column; −1 if its group is given
    largest: int
    seed: int
    raw: bool


@njit(cache=True)
def _gibbs(gain, labels, largest, draws):  # type: ignore[no-untyped-def]
    """Resamples `labels` once for each row of `draws`. Returns how often each pair is together.

    Each axis joins a group with odds e^(its gains with the members), or stays alone with odds of
    an eighth of the number of axes.
    """
    count = len(labels)
    together, odds, sizes = np.zeros((count, count)), np.zeros(count), np.zeros(count)
    for sweep in range(len(draws)):
        for i in range(count):
            odds.fill(0)
            sizes.fill(0)
            for j in range(count):
                if j != i:
                    odds[labels[j]] += gain[i, j]
                    sizes[labels[j]] += 1
            alone, top, total = np.log(count / 8), -np.inf, 0.0
            for g in range(count):
                if sizes[g] == 0:
                    odds[g], alone = alone, -np.inf
                elif sizes[g] >= largest:
                    odds[g] = -np.inf
                top = max(top, odds[g])
            for g in range(count):
                odds[g] = np.exp(odds[g] - top)
                total += odds[g]
            left = draws[sweep, i] * total
            for g in range(count):
                together[i, g] += odds[labels[g]] / total / len(draws)
            for g in range(count):
                if odds[g] > 0 and left >= 0:
                    labels[i], left = g, left - odds[g]
    return together


def screen_pairs(data: Data, screen: Screen) -> list[list[int]]:
    """Groups of two or more axes."""
    U, hyper, rng = data.U, screen.hyper, np.random.default_rng(screen.seed)
    n, dim = U.shape
    scales = hyper.scales(np.arange(dim))
    y = (hyper.moved(power=1) if screen.raw else hyper).warped(data.rises)
    free = np.flatnonzero(screen.axis_of >= 0)
    relevance = scales.w / scales.w.sum() + scales.p
    columns = np.sort(free[np.argsort(-relevance[free], kind="stable")[: min(n // 2, 100)]])
    axes, place = np.unique(screen.axis_of[columns], return_inverse=True)
    i, j = np.nonzero(place[:, None] < place)
    if not len(i):
        return []
    centred = U[:, columns] - U[:, columns].mean(0)
    weight = np.sqrt(scales.w[columns])
    Phi = (centred * weight)[:, i] * (centred * weight)[:, j]

    def part(**on: float) -> np.ndarray:
        off = dict.fromkeys(["wiggle", "curve", "slope", "shared", "twist", "rest"], 0.0)
        covariance = Covariance.of(U, np.arange(dim + 1), scales._replace(**off | on))
        return covariance.total(covariance.sums(U))[0] - 1

    parts = np.array([part(curve=1, slope=1, shared=1), part(wiggle=1), part(rest=1), np.eye(n)])
    sizes = np.array([scales.curve + scales.slope, scales.wiggle, scales.rest, hyper.noise])
    dense = scales.twist / scales.w.sum() ** 2 * 2
    slab = max(scales.curve, dense * len(columns) / 3) * K("slab", 5.0)
    mean, variance = np.zeros(len(i)), np.full(len(i), slab * 3 / len(columns))
    labels = np.arange(len(axes))
    for step in range(K("ep", 50)):
        root = Phi * np.sqrt(variance)
        C = root @ root.T + np.tensordot(sizes, parts, 1) + 1
        C.flat[:: n + 1] *= 1 + 1e-10
        factor = factorise(C, y - Phi @ mean)
        white = factor.whitener @ Phi
        s = np.maximum(np.einsum("np,np->p", white, white), 1e-100)
        seen, doubt = mean + (factor.alpha @ Phi) / s, np.maximum(1 / s - variance, 1e-6 / s)
        shrink = slab / (slab + doubt)
        gain = np.zeros((len(axes), len(axes)))
        np.add.at(
            gain,
            (place[i], place[j]),
            (np.log(doubt / (slab + doubt)) + shrink * seen**2 / doubt) / 2,
        )
        together = _gibbs(
            gain + gain.T, labels, screen.largest, rng.random((K("sweeps", 5), len(axes)))
        )
        together = (together + together.T) / 2
        linked = (gain + gain.T > 0) & (labels[:, None] == labels)
        labels = connected_components(linked)[1].astype(np.int64)  # Gibbs moves cannot split
        chance = together[place[i], place[j]].clip(0, 1)
        first = chance * shrink * seen
        second = chance * (shrink * doubt + (shrink * seen) ** 2)
        spread = np.clip(second - first**2, 1e-12 * doubt, 0.95 * doubt)
        new = np.minimum(spread / (1 - spread / doubt), 10 * slab)
        damp = K("damp", 0.5)
        mean += damp * (first + new * (first - seen) / doubt - mean)
        variance += damp * (new - variance)
        slab = float((second.sum() + slab) / (chance.sum() + 1))
        fit = (parts @ factor.alpha) @ factor.alpha / np.tensordot(parts, factor.precision(), 2)
        sizes = np.maximum(sizes * np.clip(fit, 0.3, 3), 1e-10)
    linked = (together > 0.5) & (labels[:, None] == labels) & ~np.eye(len(axes), dtype=bool)
    kept = linked.any(1)
    return [axes[kept & (labels == label)].tolist() for label in np.unique(labels[kept])]
