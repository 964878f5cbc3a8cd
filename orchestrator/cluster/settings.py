"""Where work runs, and what a trial needs. Importing this does not import Ray."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class RaySettings:
    mode: str = "local"  # or "cluster", "job" or "none"
    cpus: int | None = None  # of a local Ray; None is all
    pack: int = 1  # groups or candidates in one task


@dataclass(frozen=True, kw_only=True)
class Needs:
    cpus: float = 1
    gpus: float = 0
    resources: dict[str, Any] = field(default_factory=dict)

    def amounts(self) -> dict[str, float]:
        wanted = {"CPU": self.cpus, "GPU": self.gpus, **self.resources}
        return {name: amount for name, amount in wanted.items() if amount}
