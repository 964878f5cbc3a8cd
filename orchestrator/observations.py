"""A study's trials as arrays. Taking in one more costs the same however many there are."""

import json

import numpy as np

from orchestrator.space.space import Params, Space
from orchestrator.store import Store


class Observations:
    def __init__(self, space: Space, forgiven: int) -> None:
        """Points that failed before the trial `forgiven` count as untried."""
        self.space, self.forgiven, self.count = space, forgiven, 0
        self.tried: set[int] = set()  # the points' hashes
        self._points = np.empty((0, space.domain.dim))
        self._values, self._pending = np.empty(0), np.empty(0, dtype=bool)
        self._revision = -1

    def update(self, store: Store) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points in the unit cube, their values or NaN, and which are pending."""
        changed, self._revision = store.since(self._revision)
        if changed and (needed := changed[-1].id + 1) > len(self._values):
            self._points, self._values, self._pending = (
                np.resize(array, (needed * 5 // 4 + 16, *array.shape[1:]))
                for array in (self._points, self._values, self._pending)
            )
        for trial in changed:
            if trial.id == self.count:
                self._points[trial.id] = point = self.space.encode(json.loads(trial.params_json))
                self.count += 1
                if trial.id >= self.forgiven or trial.status != "failed":
                    self.tried.add(hash(point.tobytes()))
            self._values[trial.id] = np.nan if trial.value is None else trial.value
            self._pending[trial.id] = trial.status == "pending"
        own = slice(self.count)
        return self._points[own], self._values[own].copy(), self._pending[own].copy()

    def is_new(self, params: Params) -> bool:
        return hash(self.space.encode(params).tobytes()) not in self.tried
