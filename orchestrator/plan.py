"""Everything that one run needs, checked and in plain types."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.cluster.settings import Needs, RaySettings
from orchestrator.objective.evaluator import Evaluator
from orchestrator.runner import Budget


@dataclass(frozen=True, kw_only=True)
class Plan:
    config: dict[str, Any]  # resolved; the study keeps it for `resume`
    identity: dict[str, Any]
    out: Path
    evaluator: Evaluator | None  # None when people or schedulers evaluate
    optimum: float | None
    budget: Budget
    parallel: int
    needs: Needs
    ray: RaySettings
    warm_start: Path | None

    @property
    def root(self) -> Path | None:
        """The folder of the user's files; None for a built-in task."""
        root = self.config["task"].get("root")
        return root and Path(root)
