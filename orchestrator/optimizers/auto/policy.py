"""The hand-set numbers by which `auto` chooses its trials, whatever its model.

Steps and radii are shares of each range. Values are in standard deviations of the results.
"""

# ruff: noqa: RUF009 (the defaults are immutable)

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orchestrator.acquisition.settings import Search


class LogUniform(NamedTuple):
    least: float
    most: float

    def draw(self, rng: np.random.Generator) -> float:
        low, high = np.log(self)
        return float(np.exp(rng.uniform(low, high)))


@dataclass(frozen=True, kw_only=True)
class Design:
    """The first trials, which take each parameter through its range."""

    initial: int = 10  # trials before the first model, as in the paper
    deadline: int = 28  # until this trial, every second one visits any strata that are left
    strata: int = 3  # of a continuous range, so that its middle and both its ends are seen
    visits: float = 1  # that each stratum needs
    failed_visit: float = 0.5  # what a failure counts, since another parameter may have caused it
    least_moved: int = 3  # parameters that a trial moves to another stratum
    radius: float = 0.15  # of the local sample that gives the model its first slopes
    mutation: float = 0.4  # the share of the discrete parameters that the second trial changes
    bolder: float = 2.0  # the factor on that share after a gain
    shyer: float = 0.6  # and after a loss


@dataclass(frozen=True, kw_only=True)
class Replicates:
    """Trials right beside the best one, which tell roughness from noise."""

    much_noise: float = 0.05  # the variance above which they are made
    every: int = 4  # trials
    most: int = 12  # in a study, since true noise would ask for them for ever
    step: LogUniform = LogUniform(0.005, 0.03)  # too short for a smooth function to change


@dataclass(frozen=True, kw_only=True)
class Probes:
    """Random steps that are added to some trials, so that interactions can be learned."""

    enabled: bool = True
    step: float = 0.1
    flips: float = 3  # discrete parameters that a probe redraws, on average; half of them at most
    still: float = 3e-4  # a trial that moves less than this all but repeats the best one
    start: float = 2.5  # results for each parameter that matters, from which there are probes
    thin_out: float = 5.5  # and from which there are half as many


@dataclass(frozen=True, kw_only=True)
class Beliefs:
    """How a trial's search departs from the fitted model."""

    drawn: float = 0.7  # the share of trials that use a draw, among options or under a poor model
    poor: float = 0.15  # the median leave-one-out error above which a model is poor
    recent: int = 10  # results by which that error is judged
    pessimism: float = 0.7  # σ by which a pending trial is believed worse; at 0, trials crowd
    most_pending: int = 200  # pending or failed points in the model
    clearance: float = 1.5  # σ of the noise by which every third trial keeps inside the limits


@dataclass(frozen=True, kw_only=True)
class Margin:
    """When the search stalls, only large gains count. Small ones hold it in a local optimum."""

    size: LogUniform = LogUniform(0.05, 1.2)
    stall: int = 8  # results without a gain
    plateau: float = 0.02  # among options, a smaller gain is only the slope of a plateau


@dataclass(frozen=True, kw_only=True)
class Front:
    """For several objectives."""

    most_points: tuple[int, ...] = (500, 150, 60)  # that bound the boxes, for 2, 3 and 4 objectives
    beyond: float = 0.3  # the reference point lies this share of the front's range past it
    daring: float = 0.5  # the factor on each σ; at 1, the search is drawn to the corners
    scouts: int = 128  # neighbours of the front, which show where to start
    scout_step: float = 0.15
    scout_moves: float = 2  # parameters that a scout changes, on average


class Bar(NamedTuple):
    """The least chance of success that a trial may have, from the chances of past successes."""

    quantile: float
    slack: float


@dataclass(frozen=True, kw_only=True)
class Caution:
    """How failures are avoided."""

    recent: int = 15  # one failure among so many trials makes the next one careful
    # After one recent failure, after two, and after more.
    bars: tuple[Bar, ...] = (Bar(0.75, 0.01), Bar(0.75, 0.0), Bar(0.9, 0.0))
    weight: float = 30.0  # the power of the chance of success in a careful trial's acquisition
    evidence: float = 4  # by which the model's log likelihood must beat that of failures at random
    cuts: int = 16  # places at which a step may be cut short
    shortest: float = 0.02  # the least share of a step that is left then


@dataclass(frozen=True, kw_only=True)
class Related:
    """How related studies are used."""

    opening: int = 3  # sources whose best points are tried first
    trusted: float = 0.2  # the chance of helping from which a source replaces the start-up design
    most_used: int = 5  # sources in one model
    least_weight: float = 0.03
    scatter: float = 0.05  # the variance of a result that no smooth function explains
    doubt: float = 0.4  # the standard deviation of a source's weight, as a share of it
    part_doubt: float = 0.5  # and of each of its parts' own
    most_share: float = 0.8  # of the variance that sources are expected to explain
    emphasis: float = 1.0  # the power of its importance in the sources in an axis's prior weight
    wariness: float = 2.0  # the power of the sources' chance of success in the acquisition


@dataclass(frozen=True, kw_only=True)
class Likely:
    """How the user's beliefs are followed."""

    followed: float = 0.85  # the chance that a start-up trial keeps to each belief
    blur: float = 0.05  # how far those trials scatter around a single likely value
    tries: int = 2  # of a belief, after which it is set aside while the best trial breaks it
    free_every: int = 3  # one in so many later trials ignores the beliefs
    fading: float = 35  # breaking a belief costs the log of the acquisition (fading / results)²
    edge: float = 0.2  # the distance from a likely range at which that loss is whole


@dataclass(frozen=True, kw_only=True)
class Cost:
    """How a budget of time or cost is spent."""

    power: float = 1.0  # of the cost by which the acquisition is divided, at first
    least: float = 0.01  # the share of the usual cost below which a trial is no cheaper
    initial: int = 5  # trials of the start-up design, which is blind to cost


@dataclass(frozen=True, kw_only=True)
class Policy:
    design: Design = Design()
    replicates: Replicates = Replicates()
    probes: Probes = Probes()
    beliefs: Beliefs = Beliefs()
    margin: Margin = Margin()
    front: Front = Front()
    caution: Caution = Caution()
    related: Related = Related()
    likely: Likely = Likely()
    cost: Cost = Cost()
    search: Search = Search()
    most_results: int = 1_000  # in a model, whose cost can grow with their cube
    some_noise: float = 1e-4  # the variance above which results count as noisy
