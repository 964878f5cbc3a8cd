"""Add-GP-UCB as published, and the two methods that are its case of one group."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from orchestrator.acquisition import direct, functions
from orchestrator.errors import UserError, number, one_of, whole
from orchestrator.models.linalg import standardise
from orchestrator.models.paper import additive
from orchestrator.models.paper.additive import AdditiveGP, Sample, Scales, score_partition
from orchestrator.models.paper.kernels import Kernel
from orchestrator.optimizers.groups import GroupNames, canonical, given_groups
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.space import Space

_LOW_VARIANCE = 1e-4  # of the standardised values
_PATIENCE, _SHRINK = 5, 0.9  # after so many such queries in a row, the authors' code shrinks h


@dataclass(frozen=True)
class _Search:
    group: int
    evaluations: int
    beta: float | None = None  # None asks for the expected improvement on `best`
    best: float = 0.0


def maximise_group(model: AdditiveGP, search: _Search) -> np.ndarray:
    """The group's coordinates with the highest μ_j + √β σ_j, or expected improvement."""

    def loss(points: np.ndarray) -> np.ndarray:
        mean, sigma = model.predict(search.group, points)
        if search.beta is None:
            return -functions.log_improvement(mean - search.best, sigma)[0]
        return -(mean + math.sqrt(search.beta) * sigma)

    return direct.minimise(loss, len(model.groups[search.group]), search.evaluations)[0]


@dataclass(frozen=True, kw_only=True)
class _GaussianProcess:
    """The loop that the three methods share. The paper maximises, so it models minus the loss."""

    kernel: str = "se"  # or "matern"
    nu: float = 2.5  # the Matérn kernel's smoothness
    initial: int = 10  # random trials before the first model
    cycle: int = 25  # N_cyc: trials between fits
    evaluations: int | None = None  # DIRECT's, over all groups; None is min(5000, 100 D)

    def start(self, space: Space, seed: int) -> Partition:
        one_of("kernel", self.kernel, ["se", "matern"])
        if not 0 < number("nu", self.nu) <= 1000:
            raise UserError(f"nu must be above 0 and at most 1000, not {self.nu}")
        whole("initial", self.initial, 1)
        whole("cycle", self.cycle, 1)
        if self.evaluations is not None:
            whole("evaluations", self.evaluations, 1, 1e6)
        return [list(range(space.domain.axes))]

    def _candidates(self, request: Request) -> list[Partition]:
        return [request.partition]

    def _beta(self, model: AdditiveGP, group: int, evaluations: int) -> float | None:
        return None

    def suggest(self, request: Request) -> Suggestion:
        domain, partition = request.space.domain, request.partition
        first = {"widest": 2 * math.sqrt(domain.dim), "fitted_at": None, "quiet": 0}
        state: dict[str, Any] = first | request.state
        seen = request.done | request.failed
        if (seen | request.pending).sum() < self.initial or request.done.sum() < 2:
            return Suggestion(random_point(domain, request.rng()), state)
        losses = np.where(request.done, request.losses, np.nanmax(request.losses))
        points, gains = request.points[seen], -standardise(losses[seen])
        kernel = Kernel(self.nu if self.kernel == "matern" else math.inf)

        if state["fitted_at"] is None or len(points) >= state["fitted_at"] + self.cycle:
            partitions = self._candidates(request)
            columns = [list(map(domain.columns, partition)) for partition in partitions]
            sample = Sample(points, gains, kernel, state["widest"])
            scores = request.fan_out(score_partition, sample, columns)
            best = int(np.argmax([score for score, _ in scores]))
            partition = partitions[best]
            state.update(scales=scores[best][1], fitted_at=len(points))

        groups, scales = list(map(domain.columns, partition)), Scales(*state["scales"])
        model = additive.condition(points, gains, groups, kernel, scales)
        notes = {
            "log_marginal_likelihood": model.factor.log_likelihood,
            "information_gain": model.information_gain(),
        }
        if request.pending.any():  # believing the mean there keeps it, and lowers the variance
            waiting = request.points[request.pending]
            gains = np.r_[gains, model.predict_sum(waiting)[0]]
            model = additive.condition(np.vstack([points, waiting]), gains, groups, kernel, scales)

        total = int(self.evaluations or min(5000, 100 * domain.dim))
        searches = [
            _Search(j, max(total // len(groups), 2 * len(g) + 1), self._beta(model, j, total), top)
            for top in [float(gains.max())]
            for j, g in enumerate(groups)
        ]
        point = np.empty(domain.dim)
        point[np.concatenate(groups)] = np.concatenate(
            request.fan_out(maximise_group, model, searches)
        )

        quiet = model.predict_sum(point[None])[1][0] ** 2 < _LOW_VARIANCE
        state["quiet"] = state["quiet"] + 1 if quiet else 0
        if state["quiet"] == _PATIENCE:
            widest = max(_SHRINK * scales.bandwidth, additive.NARROWEST)
            state.update(widest=widest, scales=scales._replace(bandwidth=widest), quiet=0)
        return Suggestion(point, state, notes, partition)


@dataclass(frozen=True, kw_only=True)
class GPEI(_GaussianProcess):
    """One Gaussian process over all parameters, with expected improvement."""

    name: ClassVar[str] = "gp_ei"


@dataclass(frozen=True, kw_only=True)
class GPUCB(_GaussianProcess):
    """One Gaussian process over all parameters, with an upper confidence bound."""

    name: ClassVar[str] = "gp_ucb"
    beta: str = "practical"  # or "additive_theorem", or "finite_theorem"
    delta: float = 0.1  # the theorems' chance of failure
    domain_size: int | None = None  # N in "finite_theorem"; None is DIRECT's evaluations

    def start(self, space: Space, seed: int) -> Partition:
        one_of("beta", self.beta, ["practical", "additive_theorem", "finite_theorem"])
        if not 0 < number("delta", self.delta) < 1:
            raise UserError(f"delta must lie between 0 and 1, not {self.delta}")
        if self.domain_size is not None:
            whole("domain_size", self.domain_size, 1)
        return super().start(space, seed)

    def _beta(self, model: AdditiveGP, group: int, evaluations: int) -> float:
        (seen, dim), sizes = model.X.shape, list(map(len, model.groups))
        if self.beta == "practical":
            return functions.practical_beta(seen + 1, sizes[group])
        if self.beta == "additive_theorem":
            return functions.additive_beta(seen + 1, max(sizes), dim, len(sizes), self.delta)
        return functions.finite_beta(seen + 1, self.domain_size or evaluations, self.delta)


@dataclass(frozen=True, kw_only=True)
class AddGPUCB(GPUCB):
    """A sum of Gaussian processes over groups, each maximised alone (Kandasamy et al., 2015).

    Groups that are not given are chosen every `cycle` trials, by marginal likelihood, from the
    current partition and as many random ones as there are parameters.
    """

    name: ClassVar[str] = "add_gp_ucb"
    groups: GroupNames = "learn"
    group_size: int = 5  # d: the most parameters in a learned group

    def start(self, space: Space, seed: int) -> Partition:
        whole("group_size", self.group_size, 1)
        super().start(space, seed)
        return self._draw(*given_groups(self.groups, space), np.random.default_rng(seed))

    def _draw(self, fixed: Partition, free: list[int], rng: np.random.Generator) -> Partition:
        parts = math.ceil(len(free) / self.group_size)
        drawn = np.array_split(rng.permutation(free), parts) if free else []
        return canonical(fixed + [group.tolist() for group in drawn])

    def _candidates(self, request: Request) -> list[Partition]:
        (fixed, free), rng = given_groups(self.groups, request.space), request.rng()
        partitions = [request.partition, *(self._draw(fixed, free, rng) for _ in free)]
        return list({str(partition): partition for partition in partitions}.values())
