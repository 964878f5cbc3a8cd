"""The methods, and `suggest`, through which every caller reaches them. Nothing here is stored."""

from orchestrator.optimizers.auto.optimizer import Auto
from orchestrator.optimizers.paper.add_gp_ucb import GPEI, GPUCB, AddGPUCB
from orchestrator.optimizers.paper.direct import Direct
from orchestrator.optimizers.protocol import Optimizer, Request, Suggestion
from orchestrator.optimizers.random import Random

__all__ = [
    "GPEI",
    "GPUCB",
    "AddGPUCB",
    "Auto",
    "Direct",
    "Optimizer",
    "Random",
    "Request",
    "Suggestion",
]
