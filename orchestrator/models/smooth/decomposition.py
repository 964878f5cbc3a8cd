"""Proposes partitions, from a model in which every pair of columns may have a term β u_i u_j.

β is normal if i and j share a group, and 0 otherwise. Expectation propagation alternates between
the two halves of that model. Given Gaussian stand-ins for all other β, the data give each pair a
Bayes factor. Given those, Gibbs sampling of the partition gives each pair's chance of sharing a
group, which updates its stand-in. So evidence for (i, j) and (j, k) also speaks for (i, k).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import float64, int64
from scipy.linalg import blas

from orchestrator.models.compiling import compiled
from orchestrator.models.linalg import factorise
from orchestrator.models.smooth.covariance import Covariance
from orchestrator.models.smooth.fitting import Data, Hyper, Layout

_MOST_COLUMNS = 100  # the most important ones; the cost grows with their square
_ROUNDS, _SWEEPS, _DAMPING = 60, 10, 0.5
_SETTLED = 12  # rounds with the same pairs, after which it stops
_WARM_UP = 3  # rounds that only find the size of β


@dataclass(frozen=True)
class Screen:
    hyper: Hyper
    axis_of: np.ndarray  # for each column
    free: list[int]  # the axes whose groups are not given
    largest: int
    seed: int
    exact: bool  # take f to be a quadratic, with nothing else to hide the pairs behind


@compiled((float64[:, :], int64[:], int64, float64[:, :]))
def _gibbs(gain, labels, largest, draws):  # type: ignore[no-untyped-def]
    """Resamples `labels` once for each row of `draws`. Returns how often each pair is together.

    Each axis joins a group with odds e^(its gains with the members), or stays alone with odds of
    a quarter of the number of axes.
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
            alone, top, total = np.log(count / 4), -np.inf, 0.0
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


def _components(linked: np.ndarray) -> np.ndarray:
    """For each axis, the first that links lead to. SciPy's is slow to set up at this size."""
    labels = np.arange(len(linked))
    while (labels != (least := np.where(linked, labels, labels[:, None]).min(1))).any():
        labels = least
    return labels


def _background(U: np.ndarray, screen: Screen) -> tuple[np.ndarray, np.ndarray]:
    """The covariances of all that is no pair term, and first guesses of their sizes."""
    scales = screen.hyper.scales(screen.axis_of)

    def part(**on: Any) -> np.ndarray:
        off: Any = dict.fromkeys(
            ["rq", "quadratic", "linear", "shared", "polynomial", "matern"], 0.0
        )
        covariance = Covariance.of(U, np.arange(U.shape[1] + 1), scales._replace(**off | on))
        return covariance.total(covariance.sums(U))[0] - 1

    parts, sizes = [part(quadratic=1, linear=1, shared=1), np.eye(len(U))], [10.0, 1e-8]
    if not screen.exact:
        parts += [part(rq=1), part(matern=1)]
        sizes = [scales.quadratic + scales.linear, screen.hyper.noise, scales.rq, scales.matern]
    return np.array(parts), np.array(sizes)


def screen_pairs(data: Data, screen: Screen) -> list[list[int]]:
    """Groups of two or more axes."""
    (n, dim), rng, axis_of = data.X.shape, np.random.default_rng(screen.seed), screen.axis_of
    every = Layout.of([list(range(dim))], axis_of).centred(data.X)
    relevance = screen.hyper.scales(axis_of).relevance()
    free = np.flatnonzero(np.isin(axis_of, screen.free))
    ranked = free[np.argsort(-relevance[free], kind="stable")]
    mattering = max(3 / np.square(relevance).sum(), 24)
    columns = np.sort(ranked[: int(min(n / 2.5, mattering, _MOST_COLUMNS))])
    axes, place = np.unique(screen.axis_of[columns], return_inverse=True)
    i, j = np.nonzero(place[:, None] < place)
    if not len(i):
        return []
    if screen.exact:  # fitted weights would be the dense model's guesses, not facts
        screen = replace(screen, hyper=Hyper.prior(axis_of[-1] + 1, sparse=False))
    U = every[:, columns] - every[:, columns].mean(0)
    U *= np.sqrt(screen.hyper.scales(axis_of).w[columns])
    PhiT, y = U.T[i] * U.T[j], screen.hyper.moved(power=1).warped(data.gaps)
    parts, sizes = _background(every, screen)
    flat = parts.reshape(len(parts), -1)

    slab, labels = 10.0, np.arange(len(axes))  # the variance of a β that is not 0
    mean, variance = np.zeros(len(i)), np.full(len(i), 3 * slab / len(columns))  # the stand-ins
    sure, unchanged = np.zeros((len(axes), len(axes)), dtype=bool), 0
    for round_ in range(_ROUNDS):
        background, root = (sizes @ flat + 1).reshape(n, n), PhiT * np.sqrt(variance)[:, None]
        K = blas.dsyrk(1.0, root.T, 1.0, background.T, overwrite_c=True).T
        K.flat[:: n + 1] *= 1 + 1e-10
        factor = factorise(K, y - mean @ PhiT)
        lower = factor.lower_precision()
        lower.flat[:: n + 1] /= 2
        room = np.maximum(2 * flat @ lower.ravel(), 1e-100)
        fit = (parts @ factor.alpha) @ factor.alpha / room
        sizes = np.maximum(sizes * np.clip(fit, 0.3, 3), 1e-10)  # MacKay's update
        s, q = np.maximum(factor.explained(PhiT), 1e-100), PhiT @ factor.alpha
        surprise = float(np.clip(np.mean(q * q / s), 1e-3, 1e6))  # 1 if the stand-ins are right
        if round_ < _WARM_UP:
            slab, variance = slab * surprise, variance * surprise
            continue

        # The data and the other stand-ins say that each β is `seen`, with variance `cavity`.
        seen, cavity = mean + q / s, np.maximum(1 / s - variance, 1e-6 / s) * max(surprise, 1)
        shrink, gain = slab / (slab + cavity), np.zeros((len(axes), len(axes)))
        log_factor = (np.log(cavity / (slab + cavity)) + shrink * seen**2 / cavity) / 2
        np.add.at(gain, (place[i], place[j]), log_factor)
        gain += gain.T
        together = _gibbs(gain, labels, screen.largest, rng.random((_SWEEPS, len(axes))))
        together = (together + together.T) / 2
        linked = (gain > 0) & (labels[:, None] == labels)
        labels = _components(linked)  # single moves cannot split a group
        before, sure = sure, linked & (together > 0.5)
        if (unchanged := (unchanged + 1) * np.array_equal(before, sure)) == _SETTLED:
            break

        chance = together[place[i], place[j]].clip(0, 1)
        first, second = chance * shrink * seen, chance * shrink * (cavity + shrink * seen**2)
        spread = np.clip(second - first**2, 1e-12 * cavity, 0.85 * cavity)
        matched = np.minimum(spread / (1 - spread / cavity), 10 * slab)
        mean += _DAMPING * (first + matched * (first - seen) / cavity - mean)
        variance += _DAMPING * (matched - variance)
        slab = float((second.sum() + slab) / (chance.sum() + 1))
    kept = sure.any(1)
    return [axes[kept & (labels == label)].tolist() for label in np.unique(labels[kept])]
