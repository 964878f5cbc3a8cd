"""`auto` with one ingredient taken out."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np


def _pinned(**values: float) -> dict[str, Any]:
    """Holds hyperparameters at these values, by narrowing their priors and bounds."""
    from orchestrator.gp import fitting

    arrays = np.array([*fitting._CENTRES, fitting._LEAST, fitting._MOST])
    for name, value in values.items():
        arrays[:, fitting._NAMES.index(name)] = value
    replaced = {"_CENTRES": list(arrays[:2]), "_LEAST": arrays[2], "_MOST": arrays[3]}
    return {f"gp.fitting.{name}": value for name, value in replaced.items()}


_SURROGATE = "optimizers.auto.surrogate.Surrogate"
ABLATIONS: dict[str, Callable[[], dict[str, Any]]] = {
    "no learned groups": lambda: {f"{_SURROGATE}._proposals": lambda *_: []},
    "no probes": lambda: {"optimizers.auto.step._PROBE": 0},
    "no sparse prior": lambda: {f"{_SURROGATE}._better_prior": lambda self: self.hyper},
    "no warp": lambda: _pinned(power=1),
    "no shared shape": lambda: _pinned(shared=-30),
    "no quadratic terms": lambda: _pinned(quadratic=-30, polynomial=-30),
    "no joint Matérn": lambda: _pinned(matern=-30),
    "no group kernels": lambda: _pinned(rq=-30),
}


@contextmanager
def ablated(method: str) -> Iterator[None]:
    with ExitStack() as stack:
        for target, value in ({} if method == "auto" else ABLATIONS[method]()).items():
            stack.enter_context(patch(f"orchestrator.{target}", value))
        yield
