"""Keeps clear of failures, with a second model that is fitted to success and failure."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.acquisition.terms import Chance
from orchestrator.models.groups import Grouping
from orchestrator.models.protocol import Data, Effort, Model, Prior, State
from orchestrator.optimizers.auto.data import of_failures
from orchestrator.optimizers.auto.memory import Memory
from orchestrator.optimizers.auto.policy import Caution
from orchestrator.optimizers.auto.recipe import Recipe
from orchestrator.optimizers.protocol import Request
from orchestrator.space.domain import Domain


@dataclass(frozen=True)
class Safety:
    chance: Chance  # of success
    floor: float  # the least such chance that this trial may have
    settings: Caution

    def allows(self, X: np.ndarray) -> np.ndarray:
        return self.chance.at(X) >= self.floor

    def held_back(self, point: np.ndarray, base: np.ndarray, domain: Domain) -> np.ndarray:
        """The furthest allowed point on the line from the base. Failing that, the safest."""
        shares = np.geomspace(1, self.settings.shortest, self.settings.cuts)[:, None]
        line = domain.snap(base + shares * (point - base))
        return line[np.minimum(self.chance.at(line), self.floor).argmax()]


def model_failures(
    request: Request, memory: Memory, recipe: Recipe, rng: np.random.Generator
) -> tuple[Safety | None, dict[str, Any]]:
    """What keeps this trial safe, and the new `Memory.failures`.

    There is no `Safety` unless some trials have failed, and not at random.
    """
    if not request.failed.any():
        return None, memory.failures
    data = of_failures(request, recipe.policy)
    if data.losses.all() or not data.losses.any():
        return None, memory.failures

    settings = recipe.policy.caution
    recent_failures = int(data.losses[-settings.recent :].sum())
    groups = memory.model.groups
    model = recipe.model.fit(
        data,
        Prior(grouping=Grouping.settled(groups), binary=True),
        State(groups=groups, memory=memory.failures),
        effort=Effort.TUNE if recent_failures else Effort.REUSE,
        rng=rng,
        fan_out=request.fan_out,
    )
    return _safety(model, data, recent_failures, settings), model.state.memory


def chance_of_success(model: Model, settings: Caution) -> Chance | None:
    """From a model of failures. None if they seem to come at random."""
    at_random = -len(model.y) * np.log(2 * np.pi * np.e) / 2  # the log likelihood of pure noise
    if model.log_likelihood - at_random < settings.evidence:
        return None
    halfway = (model.y.min() + model.y.max()) / 2
    return Chance(model=model, level=halfway, noise=model.noise)


def _safety(model: Model, data: Data, recent_failures: int, settings: Caution) -> Safety | None:
    chance = chance_of_success(model, settings)
    if chance is None:
        return None
    if not recent_failures:
        return Safety(chance, 0.0, settings)

    chance = replace(chance, weight=settings.weight)
    bar = settings.bars[min(recent_failures, len(settings.bars)) - 1]
    of_successes = chance.at(data.X[data.losses == 0])
    return Safety(chance, float(np.quantile(of_successes, bar.quantile) - bar.slack), settings)
