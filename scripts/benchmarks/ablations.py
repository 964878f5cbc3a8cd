"""`auto` with ingredients taken out.

Each run lacks a random quarter of them, so that every run speaks about every ingredient.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from orchestrator import Auto
from orchestrator.models.smooth.kind import Smooth
from orchestrator.models.smooth.settings import Priors, Revision, Settings
from orchestrator.optimizers.auto.policy import LogUniform, Policy
from orchestrator.optimizers.auto.recipe import Recipe

ABLATED = "ablated"  # the method's name
_OFF = -30  # the log of an amplitude that switches a term off


class Removal(NamedTuple):
    """The settings that take one ingredient out."""

    part: str  # a field of `Policy`, or the model's "revision" or "priors"
    settings: dict[str, Any]


INGREDIENTS = {
    "The covering design": Removal("design", {"least_moved": 0, "visits": 0}),
    "Perturbed weights": Removal("beliefs", {"drawn": 0}),
    "The margin": Removal("margin", {"size": LogUniform(1e-12, 1e-12)}),
    "Near-replicates": Removal("replicates", {"most": 0}),
    "Probes": Removal("probes", {"enabled": False}),
    "Learned groups": Removal("revision", {"learns_groups": False}),
    "The sparse prior": Removal("revision", {"compares_priors": False}),
    "The transform": Removal("priors", {"power": 1}),
    "The shared shape": Removal("priors", {"shared": _OFF}),
    "Quadratic terms": Removal("priors", {"quadratic": _OFF, "polynomial": _OFF}),
    "The joint Matérn kernel": Removal("priors", {"matern": _OFF}),
    "The groups' kernels": Removal("priors", {"rq": _OFF}),
}


def dropped(problem: str, seed: int) -> list[str]:
    """In every four seeds of a problem, each ingredient is dropped once."""
    rng = np.random.default_rng([zlib.crc32(problem.encode()), seed // 4])
    turns = rng.integers(4, size=len(INGREDIENTS))
    return [name for name, turn in zip(INGREDIENTS, turns, strict=True) if turn == seed % 4]


@dataclass(frozen=True, kw_only=True)
class Ablated(Auto):
    without: Sequence[str] = ()  # names in `INGREDIENTS`

    def recipe(self) -> Recipe:
        policy = Policy()
        priors = Priors()
        revision = Revision()
        for name in self.without:
            part, settings = INGREDIENTS[name]
            if part == "priors":
                priors = priors.holding(**settings)
            elif part == "revision":
                revision = replace(revision, **settings)
            else:
                policy = replace(policy, **{part: replace(getattr(policy, part), **settings)})
        return Recipe(model=Smooth(Settings(priors=priors, revision=revision)), policy=policy)
