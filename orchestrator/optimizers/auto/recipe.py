"""What `auto` is made of."""

# ruff: noqa: RUF009 (the defaults are immutable)

from dataclasses import dataclass

from orchestrator.models.protocol import ModelKind
from orchestrator.optimizers.auto.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: ModelKind
    policy: Policy = Policy()
