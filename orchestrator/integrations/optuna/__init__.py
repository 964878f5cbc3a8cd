"""Everything that touches Optuna, which is an extra."""

from orchestrator.integrations.optuna.sampler import AddboSampler

__all__ = ["AddboSampler"]
