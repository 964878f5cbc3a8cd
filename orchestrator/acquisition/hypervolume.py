"""The expected hypervolume improvement, for objectives with independent models.

Every objective is a loss, so less is better. A model's `moments` are its mean and its σ.

What the front does not dominate is cut into boxes. A result y gains Π_j (u_j − max(l_j, y_j))₊ in
the box from l to u, whose expectation is Π_j (EI_j(u_j) − EI_j(l_j)) (Emmerich et al., 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.acquisition.functions import log_improvement
from orchestrator.acquisition.terms import Pairs
from orchestrator.models.protocol import Predictor

_BOTTOM = -1e3  # stands in for −∞, where the improvement is 0


def boxes(front: np.ndarray, floor: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(2, boxes, objectives): the lower and the upper corners of what the front leaves open.

    Each point cuts the boxes that it enters, along each objective in turn. The part below the point
    stays open, and what is left after the last cut is dominated.
    """
    low = floor[None]
    high = reference[None]
    objectives = np.arange(len(floor))
    for point in front[np.argsort(front[:, 0])]:
        entered = (point < high).all(1)
        open_lows = [low[~entered]]
        open_highs = [high[~entered]]
        low = low[entered]
        high = high[entered]
        for j, level in enumerate(point):
            below = low[:, j] < level
            open_lows.append(low[below])
            open_highs.append(np.where(objectives == j, level, high[below]))
            low[:, j] = np.maximum(low[:, j], level)
        low = np.vstack(open_lows)
        high = np.vstack(open_highs)
    return np.array([low, high])


class _Edges(NamedTuple):
    """The boxes' edges along one objective, from l to u."""

    log_length: np.ndarray  # (points, boxes): log(EI(u) − EI(l))
    ratio: np.ndarray  # (points, boxes): EI(l) / EI(u)
    slopes: np.ndarray  # (2, points, levels): the derivatives of log EI by gain and by σ


@dataclass(frozen=True)
class HypervolumeImprovement:
    """The log of the expected gain in hypervolume."""

    models: Sequence[Predictor]
    levels: list[np.ndarray]  # for each objective, the distinct values at which a box ends
    corners: np.ndarray  # (objectives, 2, boxes): each box's two ends, as places in `levels`
    daring: float  # a factor on each σ

    @classmethod
    def over(
        cls,
        models: Sequence[Predictor],
        front: np.ndarray,
        floor: np.ndarray,
        reference: np.ndarray,
        *,
        daring: float = 1,
    ) -> "HypervolumeImprovement":
        """Only volume between `floor` and `reference` counts.

        `floor` is the caller's guess at the least that each objective can be, or −∞.
        """
        ends = np.moveaxis(boxes(front, floor, reference), 2, 0)
        distinct = [np.unique(values, return_inverse=True) for values in ends]
        levels = [values for values, _ in distinct]
        corners = np.reshape([places for _, places in distinct], ends.shape)
        return cls(models, levels, corners, daring)

    def _edges(self, j: int, mean: Any, sigma: Any) -> _Edges:
        gains = np.maximum(self.levels[j], _BOTTOM) - np.reshape(mean, (-1, 1))
        logs, by_gain, by_sigma = log_improvement(gains, self.daring * np.reshape(sigma, (-1, 1)))
        logs[:, self.levels[j] == -np.inf] = -np.inf
        lower, upper = self.corners[j]
        at_upper = logs[:, upper]
        ratio = np.minimum(np.exp(logs[:, lower] - at_upper), 1 - 1e-9)
        return _Edges(at_upper + np.log1p(-ratio), ratio, np.array([by_gain, by_sigma]))

    def _all_edges(self, moments: Pairs) -> list[_Edges]:
        return [self._edges(j, mean, sigma) for j, (mean, sigma) in enumerate(moments)]

    def __call__(self, moments: Pairs) -> np.ndarray:
        log_volumes = sum(edges.log_length for edges in self._all_edges(moments))
        top = np.max(log_volumes, axis=1)
        return top + np.log(np.exp(log_volumes - top[:, None]).sum(1))

    def with_slopes(self, moments: Pairs) -> tuple[Any, Pairs]:
        all_edges = self._all_edges(moments)
        log_volumes = np.sum([edges.log_length[0] for edges in all_edges], 0)
        weights = np.exp(log_volumes - log_volumes.max())
        slopes = []
        for (lower, upper), edges in zip(self.corners, all_edges, strict=True):
            ratio = edges.ratio[0]
            by_box = (edges.slopes[:, 0, upper] - ratio * edges.slopes[:, 0, lower]) / (1 - ratio)
            by_gain, by_sigma = by_box @ weights / weights.sum()
            slopes.append((-by_gain, self.daring * by_sigma))
        return log_volumes.max() + np.log(weights.sum()), slopes
