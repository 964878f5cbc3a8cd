"""`auto` with ingredients taken out.

Each run lacks a random quarter of them, so that every run speaks about every ingredient.
"""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

ABLATED = "ablated"  # the method's name
_AIM, _DESIGN, _STEP, _REVISION = (
    f"optimizers.auto.{name}" for name in ("aim", "design", "step", "revision")
)
# What to replace, or the hyperparameters to hold at a value.
INGREDIENTS: dict[str, dict[str, Any]] = {
    "The covering design": {f"{_DESIGN}._LEAST": 0, f"{_DESIGN}._VISITED": 0},
    "Perturbed weights": {f"{_AIM}._PERTURBED": 0},
    "The margin": {f"{_AIM}._MARGIN": (1e-12, 1e-12)},
    "Near-replicates": {f"{_STEP}._REPLICATES": 0},
    "Probes": {f"{_STEP}._probes": lambda *_: False},
    "Learned groups": {
        f"{_REVISION}._links": lambda *_: [],
        f"{_REVISION}._screened": lambda *_: [],
    },
    "The sparse prior": {f"{_REVISION}._better_prior": lambda surrogate: surrogate.hyper},
    "The transform": {"power": 1},
    "The shared shape": {"shared": -30},
    "Quadratic terms": {"quadratic": -30, "polynomial": -30},
    "The joint Matérn kernel": {"matern": -30},
    "The groups' kernels": {"rq": -30},
}


def dropped(problem: str, seed: int) -> list[str]:
    """In every four seeds of a problem, each ingredient is dropped once."""
    rng = np.random.default_rng([zlib.crc32(problem.encode()), seed // 4])
    turns = rng.integers(4, size=len(INGREDIENTS))
    return [name for name, turn in zip(INGREDIENTS, turns, strict=True) if turn == seed % 4]


@contextmanager
def without(names: list[str]) -> Iterator[None]:
    from orchestrator.models.smooth import fitting

    arrays = np.array([*fitting._CENTRES, fitting._LEAST, fitting._MOST])
    pinned = {"_CENTRES": list(arrays[:2]), "_LEAST": arrays[2], "_MOST": arrays[3]}
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(fitting, **pinned))
        for target, value in (pair for name in names for pair in INGREDIENTS[name].items()):
            if target in fitting._NAMES:
                arrays[:, fitting._NAMES.index(target)] = value
            else:
                stack.enter_context(patch(f"orchestrator.{target}", value))
        yield
