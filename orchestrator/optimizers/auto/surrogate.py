"""One outcome of a study, with a model that is fitted to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orchestrator.models.groups import Grouping
from orchestrator.models.protocol import Data, Effort, Model, Prior
from orchestrator.models.units import Units
from orchestrator.optimizers.auto import memory
from orchestrator.optimizers.auto.data import of_outcome
from orchestrator.optimizers.auto.policy import Policy
from orchestrator.optimizers.auto.recipe import Recipe
from orchestrator.optimizers.auto.related.guidance import Guidance
from orchestrator.optimizers.protocol import Request


class Limit(NamedTuple):
    side: int  # 1 for an upper limit, and −1 for a lower one
    level: float  # in the model's units


@dataclass(frozen=True)
class Surrogate:
    request: Request
    column: int  # of the outcome, in the request's scores
    data: Data
    model: Model
    policy: Policy

    @classmethod
    def remembered(cls, request: Request, column: int, recipe: Recipe) -> "Surrogate":
        """For analysis: with the fit in the request's state or, if it has none, a quick one."""
        data = of_outcome(request, column, recipe.policy)
        state = memory.load(request, column).model
        prior = Prior(
            grouping=Grouping.settled(state.groups),
            trend=Guidance(request, recipe.policy).trend(column),
        )
        model = recipe.model.fit(
            data, prior, state, effort=Effort.REUSE, rng=request.rng(), fan_out=request.fan_out
        )
        return cls(request, column, data, model, recipe.policy)

    @property
    def is_objective(self) -> bool:
        return self.column < len(self.request.scores.worst)

    @property
    def is_noisy(self) -> bool:
        return self.model.noise > self.policy.some_noise

    @cached_property
    def units(self) -> Units:
        return Units.of(self.model.y, self.data.losses)

    def limits(self) -> list[Limit]:
        lower, upper = self.request.scores.bounds[:, self.column]
        bounds = {-1: lower, 1: upper}
        return [
            Limit(side, self._level(side, bound))
            for side, bound in bounds.items()
            if np.isfinite(bound)
        ]

    def _level(self, side: int, bound: float) -> float:
        """A limit in the model's units.

        Where results lie exactly on it, as with `errors <= 0`, the level is halfway to the first
        result that breaks it. Otherwise the model would give those results an even chance.
        """
        excess = side * (self.data.losses - bound)
        on_the_limit = np.abs(excess) <= np.spacing(abs(bound))
        kept = side * self.model.y[excess <= 0]
        broken = side * self.model.y[excess > 0]
        if on_the_limit.sum() > 1 and len(kept) and len(broken):
            return side * (kept.max() + broken.min()) / 2
        return self.units.as_y(bound)
