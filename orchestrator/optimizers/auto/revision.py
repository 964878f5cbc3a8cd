"""Chooses the prior and the partition: rival partitions are fitted side by side."""

import math
from dataclasses import dataclass

import numpy as np

from orchestrator.models import sensitivity
from orchestrator.models.smooth.decomposition import Screen, screen_pairs
from orchestrator.models.smooth.fitting import Attempt, Data, Hyper, score_partition
from orchestrator.models.smooth.posterior import condition
from orchestrator.optimizers.auto.surrogate import LONG_FIT, Surrogate
from orchestrator.optimizers.groups import canonical
from orchestrator.optimizers.protocol import Partition

ENOUGH_FOR_PAIRS = 2.5  # results for each parameter, whose own terms take about two
_JUDGES, _JUDGES_EACH = 500, 10  # results that judge the rivals: so many, or so many for each axis
_FADE = 0.6  # of the priors' earlier record at each revision, since what matters shifts
_LEADING = 10  # the axes whose pairs are read off the model
_SURE = 9  # z² of an interaction that counts as seen
_SLIGHT = 1e-3  # a variance, beside the results' 1, below which an interaction does not matter


@dataclass(frozen=True)
class Grouping:
    """What may be learned."""

    fixed: Partition
    free: list[int]
    largest: int

    def completed(self, groups: Partition) -> Partition:
        return canonical(self.fixed + groups + [[a] for a in set(self.free).difference(*groups)])


def revise(surrogate: Surrogate, grouping: Grouping, rng: np.random.Generator) -> None:
    memory, axes, current = surrogate.memory, surrogate.domain.axes, surrogate.partition
    hyper, links = _better_prior(surrogate), []
    rivals, data = [(current, hyper)], surrogate.sample(max(_JUDGES, _JUDGES_EACH * axes))
    memory.revisions += 1
    if memory.revisions % 2 == 0:  # a warm fit can linger in an outdated mode
        rivals.append((current, Hyper.prior(axes, sparse=hyper.sparse)))
    if surrogate.may_be_rough():
        rivals.append((current, hyper.moved(ard=5, matern=0, noise=-6)))
    enough = surrogate.results_per_parameter() >= ENOUGH_FOR_PAIRS
    if enough and len(grouping.free) > 1 and grouping.largest > 1:
        links = _links(surrogate, grouping, rng)
        proposals = [([], hyper), (_joined(current, links, grouping), hyper)]
        for groups, start in proposals + _screened(surrogate, data, hyper, grouping, rng):
            if all(grouping.completed(groups) != other for other, _ in rivals):
                rivals.append((grouping.completed(groups), start))
    other = current, Hyper.prior(axes, sparse=not hyper.sparse)
    attempts = [Attempt(surrogate.layout(p), start, LONG_FIT) for p, start in [*rivals, other]]
    *fits, (_, other_fit) = surrogate.request.fan_out(score_partition, data, attempts)
    totals = [fit[0] + _log_prior(p, links) for fit, (p, _) in zip(fits, rivals, strict=True)]
    if totals[best := int(np.argmax(totals))] == -math.inf:
        raise np.linalg.LinAlgError("no fit found a usable covariance")
    surrogate.partition, memory.hyper = rivals[best][0], fits[best][1]
    if data is not surrogate.data:
        memory.hyper = surrogate.fit(memory.hyper, surrogate.data)
    memory.last_fits = sorted([memory.hyper, other_fit], key=lambda fit: fit.sparse)
    memory.last_fits_saw = int(surrogate.rows[-1])


def _log_prior(partition: Partition, links: list[set[int]]) -> float:
    """An axis pays log D to name the group that it joins, and gains as much if a link leads there.

    The joint terms can stand in for any group, so the evidence alone would leave a seen pair apart.
    """
    kept = 0
    for group in (set(group) for group in partition if group[1:]):
        kept += min(sum(link <= group for link in links), len(group) - 1)
    return math.log(sum(map(len, partition))) * (len(partition) + 2 * kept)


def _links(surrogate: Surrogate, grouping: Grouping, rng: np.random.Generator) -> list[set[int]]:
    """The pairs of axes that the current model is sure interact, the surest first."""
    relevance = np.bincount(surrogate.domain.axis_of, surrogate.relevance())[grouping.free]
    axes = np.array(grouping.free)[np.argsort(-relevance, kind="stable")[:_LEADING]]
    floor = surrogate.hyper.noise + _SLIGHT
    z2 = sensitivity.interactions(surrogate.posterior(), surrogate.X, axes, floor, rng)
    pairs = sorted(np.argwhere(z2 > _SURE), key=lambda pair: -z2[tuple(pair)])
    return [set(axes[pair].tolist()) for pair in pairs]


def _joined(partition: Partition, links: list[set[int]], grouping: Grouping) -> Partition:
    """The learned groups, merged along the links as far as their size allows."""
    groups = [set(group) for group in partition if group[0] in grouping.free]
    for link in links:
        merged = link.union(*(group for group in groups if group & link))
        if len(merged) <= grouping.largest:
            groups = [merged, *(group for group in groups if not group & link)]
    return list(map(sorted, groups))


def merged(partitions: list[Partition], grouping: Grouping) -> Partition:
    """The first outcome's groups, joined with the others' as far as their size allows."""
    groups = (group for partition in partitions[1:] for group in partition)
    links = [set(group) for group in groups if group[1:] and group[0] in grouping.free]
    return grouping.completed(_joined(partitions[0], links, grouping)) if links else partitions[0]


def _screened(
    surrogate: Surrogate, data: Data, hyper: Hyper, grouping: Grouping, rng: np.random.Generator
) -> list[tuple[Partition, Hyper]]:
    """The two screens' groups, each with the start of its fit.

    Those start with the joint terms turned down, for they hold what the groups would explain.
    """
    given = hyper, surrogate.domain.axis_of, grouping.free, grouping.largest
    screens = [Screen(*given, int(rng.integers(2**31)), exact) for exact in (True, False)]
    exact, tolerant = surrogate.request.fan_out(screen_pairs, data, screens)
    bare = Hyper.prior(surrogate.domain.axes, sparse=hyper.sparse)
    bare = bare.moved(quadratic=1, linear=1, rq=-6, polynomial=-6, matern=-6, noise=-12)
    eager = hyper.moved(polynomial=hyper.named["polynomial"] - 2, matern=hyper.named["matern"] - 1)
    return [(exact, bare), (tolerant, eager)]


def _better_prior(surrogate: Surrogate) -> Hyper:
    """Each prior's last fit is judged on the trials since, which it never saw."""
    memory, hyper, y = surrogate.memory, surrogate.hyper, surrogate.y()
    unseen = int((surrogate.rows > memory.last_fits_saw).sum())
    if not memory.last_fits or unseen < 2:
        return hyper
    models = (condition(surrogate.X, y, fit, surrogate.layout()) for fit in memory.last_fits)
    dense, sparse = (model.prequential_likelihood(y, unseen) for model in models)
    lead = memory.sparse_lead = _FADE * memory.sparse_lead + sparse - dense
    return hyper if hyper.sparse == (lead > 0) else memory.last_fits[lead > 0]
