"""Keeps clear of failures, with a second model fitted to 1 for a failure and 0 otherwise."""

from dataclasses import dataclass

import numpy as np

from orchestrator.acquisition.terms import Chance
from orchestrator.models.smooth.fitting import Data
from orchestrator.models.smooth.posterior import condition
from orchestrator.optimizers.auto.surrogate import Surrogate, subset
from orchestrator.space.domain import Domain

_RECENT = 15  # one failure among so many trials makes the next careful, which bounds their share
# For one recent failure, two and more: the quantile of the successes' chances that a trial must
# match, and by how much it may fall short.
_CAUTION = (0.75, 0.01), (0.75, 0.0), (0.9, 0.0)
_CAREFUL = 30.0  # the power of the chance of success in its acquisition
_EVIDENCE = 4  # by which the model's log likelihood must beat that of failures at random
_FRACTIONS = np.geomspace(1, 0.02, 16)[:, None]  # of a step, at which it may be cut short
_LEAST_NOISE = -2.5  # log variance: a smooth model cannot pass through a step


@dataclass(frozen=True)
class Safety:
    chance: Chance
    floor: float  # the least chance of success that this trial may have

    @classmethod
    def of(cls, surrogate: Surrogate) -> "Safety | None":
        """None unless some trials have failed, and not at random."""
        request, memory = surrogate.request, surrogate.memory
        rows = subset(request, request.done | request.failed)
        X, failed = request.points[rows], request.failed[rows]
        if failed.all() or not failed.any():
            return None
        data = Data(X, failed.astype(float), _LEAST_NOISE)
        careful = int(failed[-_RECENT:].sum())
        if careful or not memory.safety:
            memory.safety = surrogate.fit(memory.safety, data, sparse=True)
        y = memory.safety.warped(data.gaps)
        model = condition(X, y, memory.safety, surrogate.layout())
        if model.factor.log_likelihood + len(y) * np.log(2 * np.pi * np.e) / 2 < _EVIDENCE:
            return None
        between = (y.min() + y.max()) / 2
        chance = Chance(model, between, memory.safety.noise, _CAREFUL if careful else 1)
        quantile, slack = _CAUTION[min(careful, len(_CAUTION)) - 1]
        floor = np.quantile(chance.at(X[~failed]), quantile) - slack
        return cls(chance, float(floor) if careful else 0.0)

    def allows(self, X: np.ndarray) -> np.ndarray:
        return self.chance.at(X) >= self.floor

    def held_back(self, point: np.ndarray, base: np.ndarray, domain: Domain) -> np.ndarray:
        """The furthest allowed point on the line from the base. Failing that, the safest."""
        line = domain.snap(base + _FRACTIONS * (point - base))
        return line[np.minimum(self.chance.at(line), self.floor).argmax()]
