"""Everything that touches Ray Tune, which is an extra."""

from orchestrator.integrations.tune.searcher import AddboSearch

__all__ = ["AddboSearch"]
