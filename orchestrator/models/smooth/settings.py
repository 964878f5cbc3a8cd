"""The hand-set numbers of the smooth model. docs/method.md says what each part is for."""

# ruff: noqa: RUF009 (the defaults are immutable)

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orchestrator.models.trend import Trend

# The hyperparameters that all columns share, in their order in θ. The first seven are `Scales`'s.
GLOBALS = (
    "rq",
    "quadratic",
    "linear",
    "shared",
    "polynomial",
    "matern",
    "ard",
    "c",
    "noise",
    "power",
    "offset",
)


class Normal(NamedTuple):
    """The prior of one hyperparameter that all columns share."""

    dense: float  # its centre under the dense prior
    sparse: float  # and under the sparse one
    spread: float
    least: float
    most: float
    unit: float = 0.5  # its change for a step of 1 in θ, chosen to even out the curvature


class Deviations(NamedTuple):
    """The Student-t prior of how far an axis's log w, log p and log c lie from the others'."""

    scales: tuple[float, float, float]
    freedom: float
    perturbation: tuple[float, float, float]  # the noise on them in a draw, in units of `scales`


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Two priors side by side. All hyperparameters are logs, except the warp's power.

    The dense prior expects all axes to matter about equally, which is what lets 200 points fit
    three numbers for each axis. The sparse one expects a few to matter far more than the others.
    """

    rq: Normal = Normal(dense=-1, sparse=-4, spread=3, least=-20, most=8)
    quadratic: Normal = Normal(dense=0, sparse=-3, spread=3, least=-20, most=12)
    linear: Normal = Normal(dense=1, sparse=-3, spread=2, least=-20, most=12)
    shared: Normal = Normal(dense=1, sparse=-3, spread=2, least=-20, most=12)
    polynomial: Normal = Normal(dense=-1, sparse=-1, spread=3, least=-20, most=14)
    matern: Normal = Normal(dense=-1, sparse=0, spread=3, least=-20, most=8)
    ard: Normal = Normal(dense=0, sparse=0, spread=1.5, least=-5, most=8)
    c: Normal = Normal(dense=-1, sparse=-1, spread=1.5, least=-5, most=6)
    noise: Normal = Normal(dense=-8, sparse=-8, spread=4, least=-20, most=1)
    power: Normal = Normal(dense=1, sparse=1, spread=0.15, least=-1, most=2.5, unit=0.03)
    offset: Normal = Normal(dense=0, sparse=0, spread=1, least=-8, most=4)
    dense_axes: Deviations = Deviations((0.3, 0.4, 0.3), freedom=2, perturbation=(2, 1, 0))
    sparse_axes: Deviations = Deviations((0.7, 3.0, 0.3), freedom=4, perturbation=(1, 0.3, 0))
    emphasis: np.ndarray | None = None  # (axes,): the centre of each axis's log w², if it is not 0

    @cached_property
    def table(self) -> dict[str, np.ndarray]:
        """Each field of `Normal`, as an array over `GLOBALS`."""
        rows = np.array([getattr(self, name) for name in GLOBALS], dtype=float)
        return dict(zip(Normal._fields, rows.T, strict=True))

    def beside(self, trend: Trend) -> "Priors":
        """For what that trend leaves: smaller terms, mostly on the axes that it emphasises."""
        shift = np.log1p(-trend.share)
        smaller = {}
        for name in GLOBALS[: GLOBALS.index("ard")]:
            prior = getattr(self, name)
            smaller[name] = prior._replace(dense=prior.dense + shift, sparse=prior.sparse + shift)
        return replace(self, emphasis=trend.emphasis, **smaller)

    def holding(self, **values: float) -> "Priors":
        """With those hyperparameters held at those values. A log of −30 switches a term off."""
        held = {
            name: getattr(self, name)._replace(dense=value, sparse=value, least=value, most=value)
            for name, value in values.items()
        }
        return replace(self, **held)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """When to fit, and for how long. Fits cost most of the time, so each waits for more results."""

    refit_growth: float = 1.05  # the factor by which the results grow between fits
    revise_growth: float = 1.08  # and between revisions of the groups
    revise_gap: int = 10  # results between revisions, at least
    # Below this log likelihood per result, a fit starts afresh. Pure noise gets −1.4.
    refuted: float = -5
    warm_steps: int = 6  # evaluations of the posterior, in a fit that starts from the last one
    cold_steps: int = 25  # and in any other
    quick_sample: int = 400  # results in a first fit that is only for analysis


@dataclass(frozen=True, kw_only=True)
class Revision:
    """How the prior and the groups are chosen."""

    learns_groups: bool = True
    compares_priors: bool = True  # without this, the dense prior stays
    fade: float = 0.6  # of the priors' earlier record at each revision, since what matters shifts
    enough_for_pairs: float = 2.5  # results for each parameter, whose own terms take about two
    judges: int = 500  # results on which rival partitions are fitted
    judges_per_axis: int = 10  # or so many for each axis, if that is more
    much_noise: float = 0.05  # above this variance, one rival takes the noise to be roughness
    leading: int = 10  # the axes whose pairs are tested for links
    contrasts: int = 6  # that are drawn for each of those pairs
    sure: float = 9  # the mean z² from which a pair is linked
    slight: float = 1e-3  # a variance below which an interaction does not matter


@dataclass(frozen=True, kw_only=True)
class Screening:
    """How the screens in `decomposition` look for pairs."""

    most_columns: int = 100  # the most relevant ones; the cost grows with their square
    results_per_column: float = 2.5  # at least
    columns_per_mattering: float = 3  # it takes so many for each column that seems to matter
    fewest_columns: int = 24  # or so many, if that is more
    rounds: int = 60
    warm_up: int = 3  # rounds that only find the size of β
    settled: int = 12  # rounds with the same pairs, after which it stops
    sweeps: int = 10  # of Gibbs sampling, in each round
    damping: float = 0.5  # the share of each update that is applied


@dataclass(frozen=True, kw_only=True)
class Settings:
    priors: Priors = Priors()
    schedule: Schedule = Schedule()
    revision: Revision = Revision()
    screening: Screening = Screening()
    # The log of `ard` above which an objective is rough: a length scale of a seventh of the ranges.
    rough: float = 2.5
    # The least log variance of the noise on binary data: a smooth model cannot pass through a step.
    binary_noise: float = -2.5
