"""The smooth model as a `ModelKind`. Importing this does not load Numba."""

from dataclasses import dataclass, field

import numpy as np

from orchestrator.models.protocol import Data, Effort, FanOut, Model, Prior, State
from orchestrator.models.smooth.settings import Settings


@dataclass(frozen=True)
class Smooth:
    settings: Settings = field(default_factory=Settings)

    def fit(
        self,
        data: Data,
        prior: Prior,
        state: State,
        *,
        effort: Effort,
        rng: np.random.Generator,
        fan_out: FanOut,
    ) -> Model:
        from orchestrator.models.smooth import learning  # slow to import

        return learning.fit(
            data, prior, state, settings=self.settings, effort=effort, rng=rng, fan_out=fan_out
        )
