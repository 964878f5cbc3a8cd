"""Serves a check's measurements from its trials, and says which it still lacks."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial


class Wanted(Exception):
    """The check cannot go on yet. With no parameters, it waits for trials that are running."""

    def __init__(self, params: list[Params]) -> None:
        self.params = params


class Bench:
    def __init__(self, problem: Problem, trials: Sequence[Trial]) -> None:
        self.problem = problem
        self.used = Counter[str]()  # how many trials `run` has asked for at each setting
        self._at: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            self._at[trial.params_json].append(trial)

    def run(self, wanted: Sequence[Params]) -> list[Trial]:
        """A further trial at each. They may run side by side."""
        found, lacking = [], []
        for params in wanted:
            key = json.dumps(params)
            unused = self._at[key][self.used[key] :]
            self.used[key] += 1
            if unused:
                found.append(unused[0])
            else:
                lacking.append(params)
        if lacking or any(trial.status == Status.PENDING for trial in found):
            raise Wanted(lacking)
        return found

    def seen(self, params: Params) -> list[Trial]:
        """Those that `run` has returned there."""
        key = json.dumps(params)
        return self._at[key][: self.used[key]]

    def losses(self, trial: Trial) -> list[float]:
        """One for each objective. They are NaN unless it is done."""
        goal = self.problem.goal
        return goal.losses(trial)[: len(goal.objectives)]
