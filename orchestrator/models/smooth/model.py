"""The smooth model as a `Model`, with both optional capabilities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orchestrator.models.capabilities import Tangent
from orchestrator.models.groups import Partition
from orchestrator.models.protocol import Moments, State
from orchestrator.models.smooth.hyper import Hyper
from orchestrator.models.smooth.layout import Layout
from orchestrator.models.smooth.memory import Memory
from orchestrator.models.smooth.posterior import Posterior, Vicinity, condition
from orchestrator.models.trend import Trend


@dataclass(frozen=True, kw_only=True)
class SmoothModel:
    X: np.ndarray
    y: np.ndarray
    hyper: Hyper
    groups: Partition
    layout: Layout
    memory: Memory
    is_rough: bool
    trend: Trend | None

    @cached_property
    def posterior(self) -> Posterior:
        """It is made on first use, so that a draw with pending points is factored only once."""
        return condition(self.X, self.y, self.hyper, self.layout, self.trend)

    @property
    def state(self) -> State:
        return State(groups=self.groups, memory=self.memory.dump())

    @property
    def fitted(self) -> np.ndarray:
        return self.posterior.fitted

    @property
    def noise(self) -> float:
        return self.hyper.noise

    @property
    def log_likelihood(self) -> float:
        return self.posterior.factor.log_likelihood

    @cached_property
    def relevance(self) -> np.ndarray:
        return self.hyper.scales(self.layout.axis_of).relevance()

    @property
    def additive_share(self) -> float:
        return self.memory.share

    def predict(self, Z: np.ndarray) -> Moments:
        return self.posterior.predict(Z)

    def joint(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.posterior.joint(Z)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self.posterior.factor.leave_one_out()

    def tangent(self, z: np.ndarray) -> Tangent:
        return self.posterior.tangent(z)

    def vicinity(self, base: np.ndarray) -> Vicinity:
        return self.posterior.vicinity(base)

    def draw(self, rng: np.random.Generator) -> "SmoothModel":
        """A fit is too sure of which parameters matter, so this perturbs their weights."""
        return replace(self, hyper=self.hyper.perturbed(rng))

    def with_pending(self, Z: np.ndarray, believed: np.ndarray) -> Posterior:
        X = np.vstack([self.X, Z])
        y = np.concatenate([self.y, believed])
        return condition(X, y, self.hyper, self.layout, self.trend, exact=len(Z))
