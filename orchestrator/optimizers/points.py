"""A study's trials as points of the unit cube."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Trial

_BATCH = 500  # trials that are encoded at once


def with_room(rows: np.ndarray, count: int) -> np.ndarray:
    """It grows by a share, so that copying takes constant time for each trial."""
    return rows if count <= len(rows) else np.resize(rows, (count + count // 4, rows.shape[1]))


class Points:
    """Each trial is encoded once, when it is first asked for."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows = np.empty((0, problem.space.domain.dim))
        self._encoded = 0
        self._by_hash: dict[int, list[int]] = defaultdict(list)
        self._strays: dict[int, Params] = {}  # the values of the trials outside the space

    def of(self, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        """The points, read-only, and which of them lie outside the space."""
        self._rows = with_room(self._rows, len(trials))
        known_strays = len(self._strays)
        for first in range(self._encoded, len(trials), _BATCH):
            self._encode(trials[first : first + _BATCH])
        self._encoded = len(trials)
        if len(self._strays) > known_strays:  # their places depend on each other
            located = self._problem.space.locate(list(self._strays.values()))
            self._rows[list(self._strays)] = located

        points = self._rows[: len(trials)]
        points.flags.writeable = False
        outside = np.zeros(len(trials), dtype=bool)
        outside[list(self._strays)] = True
        return points, outside

    def _encode(self, trials: Sequence[Trial]) -> None:
        inside: dict[int, Params] = {}
        for trial in trials:
            kind = self._strays if self._problem.outside(trial) else inside
            kind[trial.id] = self._problem.view(trial)
        self._rows[list(inside)] = self._problem.space.encode_flat(list(inside.values()))
        for row in inside:
            self._by_hash[hash(self._rows[row].tobytes())].append(row)

    def at(self, params: Params) -> Sequence[int]:
        """The encoded trials whose point is that of the parameters."""
        return self._by_hash.get(hash(self._problem.space.encode(params).tobytes()), ())
