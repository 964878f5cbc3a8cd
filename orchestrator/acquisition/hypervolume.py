"""The expected hypervolume improvement, for objectives with independent models.

What the front does not dominate is cut into boxes. A result y gains Π_j (u_j − max(l_j, y_j))₊ in
the box from l to u, whose expectation is Π_j (EI_j(u_j) − EI_j(l_j)) (Emmerich et al., 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.acquisition.functions import log_improvement
from orchestrator.acquisition.terms import Pairs
from orchestrator.models.smooth.posterior import Posterior

_BOTTOM = -1e3  # stands in for −∞, where the improvement is 0


def boxes(front: np.ndarray, floor: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(2, boxes, objectives): the lower and upper corners. Each point cuts those that it enters."""
    low, high = floor[None], reference[None]
    for point in front[np.argsort(front[:, 0])]:
        entered = (point < high).all(1)
        lows, highs = [low[~entered]], [high[~entered]]
        low, high = low[entered], high[entered]
        for j, level in enumerate(point):
            below = low[:, j] < level
            lows.append(low[below])
            highs.append(np.where(np.arange(len(point)) == j, level, high[below]))
            low[:, j] = np.maximum(low[:, j], level)
        low, high = np.vstack(lows), np.vstack(highs)
    return np.array([low, high])


@dataclass(frozen=True)
class HypervolumeImprovement:
    models: Sequence[Posterior]
    levels: list[np.ndarray]  # for each objective, the values at which a box ends
    corners: np.ndarray  # (objectives, 2, boxes): places in those
    daring: float = 1  # a factor on each σ

    @classmethod
    def over(
        cls,
        models: Sequence[Posterior],
        front: np.ndarray,
        floor: np.ndarray,
        reference: np.ndarray,
    ) -> "HypervolumeImprovement":
        """Only volume between `floor`, which may be −∞, and `reference` counts."""
        ends = np.moveaxis(boxes(front, floor, reference), 2, 0)
        levels, corners = zip(*(np.unique(own, return_inverse=True) for own in ends), strict=True)
        return cls(models, list(levels), np.reshape(corners, ends.shape))

    def _edges(self, j: int, mean: Any, sigma: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(points, boxes): each edge's log length and EI(l) / EI(u); and EI's slopes by level."""
        gains = np.maximum(self.levels[j], _BOTTOM) - np.reshape(mean, (-1, 1))
        logs, *slopes = log_improvement(gains, self.daring * np.reshape(sigma, (-1, 1)))
        logs[:, self.levels[j] == -np.inf] = -np.inf
        lower, upper = (logs[:, places] for places in self.corners[j])
        share = np.minimum(np.exp(lower - upper), 1 - 1e-9)
        return upper + np.log1p(-share), share, np.array(slopes)

    def __call__(self, moments: Pairs) -> np.ndarray:
        volumes = sum(self._edges(j, *own)[0] for j, own in enumerate(moments))
        top = np.max(volumes, axis=1)
        return top + np.log(np.exp(volumes - top[:, None]).sum(1))

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        edges = [self._edges(j, *own) for j, own in enumerate(moments)]
        volumes = np.sum([length[0] for length, _, _ in edges], 0)
        weights, slopes = np.exp(volumes - volumes.max()), []
        for (lower, upper), (_, (share,), by) in zip(self.corners, edges, strict=True):
            own = (by[:, 0, upper] - share * by[:, 0, lower]) / (1 - share)
            by_gain, by_sigma = own @ weights / weights.sum()
            slopes.append((-by_gain, self.daring * by_sigma))
        return volumes.max() + np.log(weights.sum()), slopes
