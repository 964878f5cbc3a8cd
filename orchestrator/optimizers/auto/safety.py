"""Keeps clear of failures, with a second model fitted to 1 for a failure and 0 otherwise."""

from dataclasses import dataclass

import numpy as np

from orchestrator.acquisition.search import Chance
from orchestrator.gp.fitting import Data
from orchestrator.gp.posterior import condition
from orchestrator.optimizers.auto.surrogate import Surrogate, subset
from orchestrator.space.domain import Domain

_RECENT = 15  # one failure among so many trials makes the next careful, which bounds their share
_RISK = 0.01  # how much likelier to fail than the safer successes a careful trial may be
_CAREFUL = 30.0  # the power of the chance of success in its acquisition
_LEAST_NOISE = -3  # log variance: a smooth model cannot pass through a step


@dataclass(frozen=True)
class Safety:
    chance: Chance
    floor: float  # the least chance of success that this trial may have

    @classmethod
    def of(cls, surrogate: Surrogate) -> "Safety | None":
        """None unless some trials have failed."""
        request, memory = surrogate.request, surrogate.memory
        leader = request.points[np.nanargmin(request.losses)]
        rows = subset(request.points, request.done | request.failed, leader)
        X, failed = request.points[rows], request.failed[rows]
        if failed.all() or not failed.any():
            return None
        data = Data(X, failed.astype(float), _LEAST_NOISE)
        careful = bool(failed[-_RECENT:].any())
        if careful or not memory.safety:
            memory.safety = surrogate.fit(memory.safety, data, sparse=True)
        y = memory.safety.warped(data.gaps)
        model = condition(X, y, memory.safety, surrogate.layout())
        between = (y.min() + y.max()) / 2
        chance = Chance(model, between, memory.safety.noise, _CAREFUL if careful else 1)
        usual = np.quantile(chance.at(X[~failed]), 0.75)  # below 1 if trials also fail at random
        return cls(chance, float(usual - _RISK) if careful else 0.0)

    def allows(self, X: np.ndarray) -> np.ndarray:
        return self.chance.at(X) >= self.floor

    def held_back(self, point: np.ndarray, base: np.ndarray, domain: Domain) -> np.ndarray:
        """The furthest allowed point on the line from the base. Failing that, the safest."""
        line = domain.snap(base + np.geomspace(1, 0.02, 16)[:, None] * (point - base))
        return line[np.minimum(self.chance.at(line), self.floor).argmax()]
