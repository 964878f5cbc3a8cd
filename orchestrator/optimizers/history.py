"""A study's trials, also as arrays. Taking in one more costs the same however many there are."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Trial


class History:
    def __init__(self, problem: Problem, trials: Iterable[Trial] = ()) -> None:
        self.problem = problem
        self.trials: list[Trial] = []  # by id
        self.pending: set[int] = set()
        self.mutex = threading.RLock()  # other threads may read a study during a suggestion
        self._stale: set[int] = set()  # the arrays wait until they are asked for
        self._at: dict[int, list[int]] = defaultdict(list)  # the trials at each point's hash
        self._points, self._values = np.empty((0, problem.space.domain.dim)), np.empty(0)
        self._encoded = 0
        self.update(trials)

    def update(self, changed: Iterable[Trial]) -> None:
        """Takes new and changed trials, in order of id."""
        for trial in changed:
            if trial.id > len(self.trials):
                raise ValueError(f"trial {len(self.trials)} is missing: ids must count from 0")
            self.trials[trial.id : trial.id + 1] = [trial]
            self._stale.add(trial.id)
            (self.pending.add if trial.status == "pending" else self.pending.discard)(trial.id)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points in the unit cube, their losses or NaN, and which are pending."""
        count = len(self.trials)
        if count > len(self._values):
            room = count + count // 4  # so that copying takes constant time for each trial
            self._points = np.resize(self._points, (room, self._points.shape[1]))
            self._values = np.resize(self._values, room)
        for trial in self.trials[self._encoded :]:
            self._points[trial.id] = self.problem.space.encode(json.loads(trial.params_json))
            self._at[hash(self._points[trial.id].tobytes())].append(trial.id)
        for trial in map(self.trials.__getitem__, self._stale):
            self._values[trial.id] = trial.value if trial.status == "done" else np.nan
        self._encoded, self._stale = count, set()
        points, pending = self._points[:count], np.zeros(count, dtype=bool)
        points.flags.writeable, pending[list(self.pending)] = False, True
        return points, self.problem.objective.loss(self._values[:count].copy()), pending

    def is_new(self, params: Params, forgiven: int) -> bool:
        """As of the last `arrays`. Failures before the trial `forgiven` count as untried."""
        same = self._at.get(hash(self.problem.space.encode(params).tobytes()), ())
        return all(i < forgiven and self.trials[i].status == "failed" for i in same)
