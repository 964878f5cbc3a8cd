"""The default optimiser."""

from dataclasses import dataclass
from typing import ClassVar

from orchestrator.optimizers.add_gp_ucb import AddGPUCB


@dataclass(frozen=True, kw_only=True)
class Auto(AddGPUCB):
    name: ClassVar[str] = "auto"
