"""Trials that are made for what they teach: near-replicates, and probes."""

import numpy as np

from orchestrator.models.sensitivity import results_per_parameter
from orchestrator.optimizers.auto.policy import Probes
from orchestrator.optimizers.auto.surrogate import Surrogate
from orchestrator.space.domain import Domain


def wants_replicate(surrogate: Surrogate, *, made: int) -> bool:
    """Whether to measure beside the best. Roughness looks like noise until points are close."""
    settings = surrogate.policy.replicates
    is_due = len(surrogate.request.points) % settings.every == 0 and made < settings.most
    may_be_rough = surrogate.model.noise > settings.much_noise
    return is_due and may_be_rough and bool(surrogate.data.domain.smooth.any())


def replicate(surrogate: Surrogate, rng: np.random.Generator) -> np.ndarray:
    """A point right beside the one with the best mean result."""
    request = surrogate.request
    smooth = request.space.domain.smooth
    step = surrogate.policy.replicates.step.draw(rng) * smooth * rng.normal(size=len(smooth))
    points, places = np.unique(request.points[request.done], axis=0, return_inverse=True)
    sums = np.bincount(places.ravel(), request.losses[request.done])
    means = sums / np.bincount(places.ravel())
    return points[means.argmin()] + step


def wants_probe(surrogate: Surrogate, step: np.ndarray) -> bool:
    """Whether to add a random step to a trial that is `step` away from its base.

    Expected improvement keeps to a few directions, which tell little about interactions. Probes
    start once there are enough results to learn those, and thin out later. They also replace most
    trials that would all but repeat the best one. On a rough objective they tell nothing.
    """
    settings = surrogate.policy.probes
    model = surrogate.model
    if not settings.enabled or model.is_rough:
        return False
    trial = len(surrogate.request.points)
    if np.square(step) @ model.relevance < settings.still**2:
        return trial % 4 != 0
    depth = results_per_parameter(model, surrogate.data.total)
    period = 2 if depth < settings.thin_out else 4
    return depth >= settings.start and trial % period == 1


def probe(
    point: np.ndarray, domain: Domain, settings: Probes, rng: np.random.Generator
) -> np.ndarray:
    """The point with a few discrete parameters redrawn, and a step on the others."""
    discrete = int((domain.levels > 0).sum())
    share = min(settings.flips / max(discrete, 1), 0.5)
    redrawn = (rng.random(domain.axes) < share)[domain.axis_of] & ~domain.smooth
    point = np.where(redrawn, rng.random(domain.dim), point)
    return point + settings.step * domain.smooth * rng.normal(size=domain.dim)
