"""One suggestion from the model. Importing this loads Numba."""

import numpy as np

from orchestrator.acquisition import search
from orchestrator.acquisition.moves import group_moves
from orchestrator.models import sensitivity
from orchestrator.models.smooth.posterior import Posterior
from orchestrator.optimizers.auto.aim import Aim, log_uniform
from orchestrator.optimizers.auto.memory import dump
from orchestrator.optimizers.auto.revision import ENOUGH_FOR_PAIRS, Grouping, merged, revise
from orchestrator.optimizers.auto.safety import Safety
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.optimizers.protocol import Partition, Request, Suggestion

# Fits cost most of the time, so each waits until the results have grown by a factor.
_REFIT, _REVISE = 1.05, 1.08
_REFUTED = -5  # log likelihood per result, where pure noise gets −1.4: a warm fit would go astray
_CYCLE = 10  # results between revisions, at least
_REPLICATE = 0.005, 0.03  # steps from the best result, too short for a smooth function to change
_REPLICATES = 12  # in a study, at most: true noise would ask for them for ever
_PROBE, _STILL = 0.1, 3e-4  # steps in the unit cube: of a probe, and of next to no move
_PROBE_FLIPS = 3  # discrete parameters that a probe redraws, on average; half of them at most
_PROBE_UNTIL = 5.5  # results for each parameter that matters, after which probes thin out


def suggest(request: Request, grouping: Grouping) -> Suggestion:
    every = [Surrogate(request, column) for column in range(request.scores.losses.shape[1])]
    surrogates = [surrogate for surrogate in every if surrogate.data.gaps.any()] or every[:1]
    lead, rng = surrogates[0], request.rng()
    for surrogate in surrogates:
        surrogate.model = _updated(surrogate, grouping, rng)
    partition = merged([surrogate.partition for surrogate in surrogates], grouping)
    notes = {
        "log_marginal_likelihood": sum(own.model.factor.log_likelihood for own in surrogates),
        "additive_share": min(own.memory.share for own in surrogates),
    }
    point = _replicate(lead, rng)
    if point is None:
        point = _most_promising(surrogates, partition, rng)
    state = dump([(own.memory, own.partition) for own in every], request.space)
    return Suggestion(point, state, notes, partition, any(own.is_noisy() for own in surrogates))


def _updated(surrogate: Surrogate, grouping: Grouping, rng: np.random.Generator) -> Posterior:
    """The model, after any fit or revision that is due."""
    memory, seen = surrogate.memory, int(surrogate.request.done.sum())
    revising = not memory.hyper or seen >= max(memory.revised + _CYCLE, _REVISE * memory.revised)
    model = surrogate.posterior()
    if memory.hyper and model.factor.log_likelihood < _REFUTED * len(surrogate.X):
        memory.hyper = surrogate.fit(None, surrogate.data, sparse=memory.hyper.sparse)
    elif not revising and seen < _REFIT * memory.fitted:
        return model
    if revising:
        revise(surrogate, grouping, rng)
        memory.revised = seen
    else:
        memory.hyper = surrogate.fit(memory.hyper, surrogate.data)
    memory.fitted, model = seen, surrogate.posterior()
    if revising:
        incumbent = surrogate.X[model.fitted.argmin()]
        memory.share = sensitivity.additive_share(model, incumbent, surrogate.domain)
    return model


def _replicate(surrogate: Surrogate, rng: np.random.Generator) -> np.ndarray | None:
    """Now and then, a near-replicate of the best result, which tells roughness from noise."""
    request, memory, smooth = surrogate.request, surrogate.memory, surrogate.domain.smooth
    due = len(request.points) % 4 == 0 and memory.replicates < _REPLICATES
    if not (due and smooth.any() and surrogate.may_be_rough()):
        return None
    memory.replicates += 1
    step = log_uniform(_REPLICATE, rng) * smooth * rng.normal(size=len(smooth))
    points, same = np.unique(request.points[request.done], axis=0, return_inverse=True)
    means = np.bincount(same.ravel(), request.losses[request.done]) / np.bincount(same.ravel())
    return points[means.argmin()] + step


def _most_promising(
    surrogates: list[Surrogate], partition: Partition, rng: np.random.Generator
) -> np.ndarray:
    lead = surrogates[0]
    request, domain, safety = lead.request, lead.domain, Safety.of(lead)
    safe = request.done.copy()
    if safety:
        safe[lead.rows] = safety.allows(lead.X)
    if (inside := safe & ~np.asarray(request.outside)).any():
        safe = inside
    aim = Aim.of(surrogates, safe, rng)
    base = domain.snap(aim.base[None])[0] if np.any(request.outside) else aim.base
    terms = [*aim.terms, safety.chance] if safety else aim.terms
    moves, counts = group_moves(domain, partition, base, rng)
    acquisition = search.Acquisition.around(terms, lead.layout(partition), moves, counts)
    found = request.fan_out(search.maximise_group, acquisition, range(len(counts)))
    tried = request.points[request.done | request.pending | request.failed]
    point = search.combine(acquisition, found, domain, tried, rng)
    if all(_probes(surrogate, point - base) for surrogate in surrogates):
        flips = min(_PROBE_FLIPS / max(int((domain.levels > 0).sum()), 1), 0.5)
        redrawn = (rng.random(domain.axes) < flips)[domain.axis_of]
        point = np.where(redrawn & ~domain.smooth, rng.random(domain.dim), point)
        point += _PROBE * domain.smooth * rng.normal(size=domain.dim)
    return safety.held_back(point, base, domain) if safety else point


def _probes(surrogate: Surrogate, step: np.ndarray) -> bool:
    """Whether to add a random step to this trial.

    Expected improvement keeps to a few directions, which tell little about interactions. Probes
    start once there are enough results to learn those, and thin out later. They also replace most
    trials that would all but repeat the best one. On a rough objective they tell nothing.
    """
    if surrogate.is_rough():
        return False
    trial, depth = len(surrogate.request.points), surrogate.results_per_parameter()
    if np.square(step) @ surrogate.relevance() < _STILL**2:
        return trial % 4 != 0
    return depth >= ENOUGH_FOR_PAIRS and trial % (2 if depth < _PROBE_UNTIL else 4) == 1
