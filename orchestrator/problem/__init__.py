"""What a study searches, and what counts as better."""

import json
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.space.space import Params, Space
from orchestrator.trial import Trial


@dataclass(frozen=True)
class Problem:
    space: Space  # with the constraints between its parameters
    goal: Goal = field(default_factory=Goal)

    def check(self) -> None:
        self.space.check_feasible()
        low, high = self.goal.bounds(None)
        for name in np.array(list(self.goal.outcomes))[low > high]:
            raise UserError(f"no value of {name} meets all its outcome constraints")
        if self.goal.relative and not self.space.defaults:
            raise UserError("an outcome constraint uses `default`, but no parameter has a default")

    @cached_property
    def baseline(self) -> Params:
        """What `default` in an outcome constraint refers to. The centre fills any gaps."""
        return self.space.with_defaults(np.full(self.space.domain.dim, 0.5))

    def is_baseline(self, trial: Trial) -> bool:
        return self.goal.relative and trial.params_json == json.dumps(self.baseline)
