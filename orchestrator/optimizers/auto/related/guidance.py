"""What one suggestion takes from related studies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from orchestrator.models.ramps.curves import Curves
from orchestrator.models.trend import Trend
from orchestrator.optimizers.auto.data import of_outcome
from orchestrator.optimizers.auto.policy import Policy
from orchestrator.optimizers.auto.related.agreement import agreement
from orchestrator.optimizers.auto.related.trust import Trust
from orchestrator.optimizers.lessons import Agreement, Hazard, Reading
from orchestrator.optimizers.protocol import Request


@dataclass(frozen=True)
class Guidance:
    """Without lessons it gives nothing, and draws no random number."""

    request: Request
    policy: Policy

    def _readings(self, column: int) -> list[Reading]:
        every = (reading for lesson in self.request.lessons for reading in lesson.readings)
        return [reading for reading in every if reading.column == column]

    def _trust(self, column: int) -> Trust | None:
        readings = self._readings(column)
        if not readings:
            return None
        data = of_outcome(self.request, column, self.policy)
        return Trust(readings, data, self.policy.related) if len(data.X) else None

    @cached_property
    def trust(self) -> Trust | None:
        """For the first outcome."""
        return self._trust(0)

    def trend(self, column: int) -> Trend | None:
        trust = self._trust(column) if column else self.trust
        return trust.trend(np.random.default_rng(self.request.seed)) if trust else None

    def agreements(self) -> list[Agreement]:
        return [agreement(lesson, self.trust) for lesson in self.request.lessons]

    @property
    def is_trusted(self) -> bool:
        """Whether some source is likely enough to help that the start-up design can give way."""
        return bool(self.trust and self.trust.chances.max() > self.policy.related.trusted)

    @cached_property
    def leaders(self) -> np.ndarray:
        """The sources' best points: each one's first, then each one's second, and so on.

        Among the firsts, those come first that the likely sources together predict to be best.
        """
        readings = self._readings(0)
        if not readings:
            return np.empty((0, self.request.space.domain.dim))
        chances = self.trust.chances if self.trust else np.ones(len(readings))
        totals = Curves.joined([reading.parts.summed() for reading in readings])
        points = np.vstack([reading.leaders for reading in readings])
        places = np.concatenate([np.arange(len(reading.leaders)) for reading in readings])
        return points[np.lexsort([totals.at(points) @ chances, places])]

    def hazard(self) -> Curves | None:
        """A penalty for places where the sources' trials failed, as far as today's agree."""
        hazards = [lesson.hazard for lesson in self.request.lessons if lesson.hazard]
        if not hazards:
            return None
        credences = np.array([self._credence(hazard) for hazard in hazards])
        used = np.argsort(-credences, kind="stable")[: self.policy.related.most_used]
        curves = Curves.joined([hazards[place].curve for place in used])
        return curves.summed(self.policy.related.wariness * credences[used] / len(used))

    def _credence(self, hazard: Hazard) -> float:
        """The probability that today's failures follow the source's, and not a constant rate."""
        request = self.request
        ended = np.flatnonzero(request.done | request.failed)[-self.policy.most_results :]
        failed = request.failed[ended]
        success = np.exp(-hazard.floor - hazard.curve.at(request.points[ended])[:, 0])
        success = success.clip(0.05, 0.95)
        by_source = np.log(np.where(failed, 1 - success, success)).sum()
        by_rate = scipy.special.betaln(1 + failed.sum(), 1 + (~failed).sum())
        return float(scipy.special.expit(2 + by_source - by_rate))
