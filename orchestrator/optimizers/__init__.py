"""The methods, one to a file: trials and saved state in, the next point and new state out."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from orchestrator.errors import one_of
from orchestrator.optimizers.add_gp_ucb import GPEI, GPUCB, AddGPUCB
from orchestrator.optimizers.auto import Auto
from orchestrator.optimizers.direct import Direct
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.optimizers.random import Random

_KINDS: dict[str, Any] = {k.name: k for k in (Auto, AddGPUCB, GPUCB, GPEI, Direct, Random)}


def build(given: Any) -> Optimizer:
    """An optimiser from its name, from `describe`'s mapping, or from itself."""
    if type(given) in _KINDS.values():
        return given
    settings = dict(given) if isinstance(given, Mapping) else {"name": given}
    kind = _KINDS[one_of("optimizer", settings.pop("name", None), _KINDS)]
    for key in settings:
        one_of(f"setting of {kind.name}", key, (field.name for field in fields(kind)))
    return kind(**settings)


def describe(optimizer: Any) -> dict[str, Any]:
    return {"name": optimizer.name, **json.loads(json.dumps(asdict(optimizer), default=float))}
