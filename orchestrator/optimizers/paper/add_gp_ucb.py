"""Add-GP-UCB as published, and the two methods that are its case of one group."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from orchestrator.acquisition import direct, functions
from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import number, whole
from orchestrator.models.groups import Grouping, canonical
from orchestrator.models.linalg import standardise
from orchestrator.models.paper import additive
from orchestrator.models.paper.additive import AdditiveGP, Sample, Scales, score_partition
from orchestrator.models.paper.kernels import Kernel
from orchestrator.optimizers.groups import GroupNames, given_groups
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.space import Space

_LOW_VARIANCE = 1e-4  # of the standardised values
_PATIENCE = 5  # after so many queries of low variance in a row, the authors' code shrinks h
_SHRINK = 0.9  # by this factor


@dataclass(frozen=True, kw_only=True)
class _Memory:
    """What one suggestion leaves for the next."""

    widest: float  # the largest bandwidth that a fit may choose
    scales: Scales | None = None  # None before the first fit
    fitted_at: int = 0  # the number of results at the last fit
    quiet: int = 0  # queries of low variance in a row

    @classmethod
    def load(cls, stored: dict[str, Any], dim: int) -> "_Memory":
        widest = stored.get("widest", 2 * math.sqrt(dim))
        if not stored.get("scales"):
            return cls(widest=widest)
        return cls(
            widest=widest,
            scales=Scales(*stored["scales"]),
            fitted_at=stored["fitted_at"],
            quiet=stored["quiet"],
        )

    def after(self, point: np.ndarray, model: AdditiveGP) -> "_Memory":
        """After a query at that point."""
        _, (sigma,) = model.predict_sum(point[None])
        quiet = self.quiet + 1 if sigma**2 < _LOW_VARIANCE else 0
        if quiet < _PATIENCE:
            return replace(self, quiet=quiet)
        widest = max(_SHRINK * model.scales.bandwidth, additive.NARROWEST)
        scales = model.scales._replace(bandwidth=widest)
        return replace(self, widest=widest, scales=scales, quiet=0)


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
        """The partitions that a fit chooses from."""
        return [request.partition]

    def _beta(self, model: AdditiveGP, group: int, evaluations: int) -> float | None:
        """The β of a group's upper confidence bound, or None for expected improvement."""
        return None

    def suggest(self, request: Request) -> Suggestion:
        domain = request.space.domain
        memory = _Memory.load(request.state, domain.dim)
        seen = request.done | request.failed
        if (seen | request.pending).sum() < self.initial or request.done.sum() < 2:
            return Suggestion(random_point(domain, request.rng()), asdict(memory))

        # A failure counts as the worst loss so far.
        losses = np.where(request.done, request.losses, np.nanmax(request.losses))
        kernel = Kernel(self.nu if self.kernel == "matern" else math.inf)
        sample = Sample(request.points[seen], -standardise(losses[seen]), kernel, memory.widest)
        partition = request.partition
        scales = memory.scales
        if scales is None or len(sample.y) >= memory.fitted_at + self.cycle:
            partition, scales = self._fit(request, sample)
            memory = replace(memory, scales=scales, fitted_at=len(sample.y))

        groups = [domain.columns(group) for group in partition]
        model = additive.condition(sample.X, sample.y, groups, kernel, scales)
        notes = {
            "log_marginal_likelihood": model.factor.log_likelihood,
            "information_gain": model.information_gain(),
        }
        gains = sample.y
        if request.pending.any():  # believing the mean there keeps it, and lowers the variance
            pending = request.points[request.pending]
            believed, _ = model.predict_sum(pending)
            gains = np.concatenate([gains, believed])
            model = additive.condition(
                np.vstack([sample.X, pending]), gains, groups, kernel, scales
            )

        point = self._maximise(request, model, best=float(gains.max()))
        return Suggestion(point, asdict(memory.after(point, model)), notes, partition)

    def _fit(self, request: Request, sample: Sample) -> tuple[Partition, Scales]:
        """The candidate with the highest marginal likelihood, and the scales that reach it."""
        candidates = self._candidates(request)
        columns = [list(map(request.space.domain.columns, groups)) for groups in candidates]
        fits = request.fan_out(score_partition, sample, columns)
        best = int(np.argmax([score for score, _ in fits]))
        _, scales = fits[best]
        return candidates[best], scales

    def _maximise(self, request: Request, model: AdditiveGP, *, best: float) -> np.ndarray:
        """Each group finds its own coordinates, with an equal share of DIRECT's evaluations."""
        dim = request.space.domain.dim
        total = int(self.evaluations or min(5000, 100 * dim))
        searches = []
        for group, columns in enumerate(model.groups):
            evaluations = max(total // len(model.groups), 2 * len(columns) + 1)
            searches.append(_Search(group, evaluations, self._beta(model, group, total), best))
        coordinates = request.fan_out(maximise_group, model, searches)
        point = np.empty(dim)
        point[np.concatenate(model.groups)] = np.concatenate(coordinates)
        return point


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
        seen, dim = model.X.shape
        sizes = [len(columns) for columns in model.groups]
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
        grouping = given_groups(self.groups, space, largest=self.group_size)
        return _random_partition(grouping, np.random.default_rng(seed))

    def _candidates(self, request: Request) -> list[Partition]:
        grouping = given_groups(self.groups, request.space, largest=self.group_size)
        rng = request.rng()
        partitions = [request.partition]
        partitions += [_random_partition(grouping, rng) for _ in grouping.free]
        distinct = {str(partition): partition for partition in partitions}
        return list(distinct.values())


def _random_partition(grouping: Grouping, rng: np.random.Generator) -> Partition:
    """Deals the free axes into as few groups as their size allows."""
    if not grouping.free:
        return grouping.fixed
    count = math.ceil(len(grouping.free) / grouping.largest)
    drawn = np.array_split(rng.permutation(grouping.free), count)
    return canonical(grouping.fixed + [group.tolist() for group in drawn])
