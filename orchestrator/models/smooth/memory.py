"""What the smooth model remembers from one fit to the next, and its form as JSON."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.models.smooth.hyper import Hyper
from orchestrator.models.smooth.settings import Priors

_NUMBERS = ("fitted", "revised", "revisions", "share", "last_fits_saw", "sparse_lead")


@dataclass(frozen=True, kw_only=True)
class Memory:
    axes: list[str]  # their names
    hyper: Hyper | None = None
    fitted: int = 0  # the number of results at the last fit
    revised: int = 0  # and at the last revision
    revisions: int = 0
    share: float = 1.0  # the additive share at the last revision
    last_fits: tuple[Hyper, ...] = ()  # of that revision: under the dense prior, then the sparse
    last_fits_saw: int = 0  # the last trial that those two saw
    sparse_lead: float = 0.0  # by how much the sparse prior has lately predicted better

    @classmethod
    def load(cls, stored: dict[str, Any], axes: list[str], priors: Priors) -> "Memory":
        """For a space with those axes. One that was not there before starts at its prior."""
        if not stored.get("hyper") or "axes" not in stored:  # release 0.1.0 stored no axes
            return cls(axes=axes)
        old_places = {name: place for place, name in enumerate(stored["axes"])}
        places = np.array([old_places.get(name, -1) for name in axes])

        def read(fit: dict[str, Any]) -> Hyper:
            return Hyper(np.array(fit["theta"]), fit["sparse"], priors).taking(places)

        memory = cls(
            axes=axes,
            hyper=read(stored["hyper"]),
            last_fits=tuple(read(fit) for fit in stored.get("last_fits") or []),
            **{name: stored[name] for name in _NUMBERS if name in stored},
        )
        if stored["axes"] != axes:  # a revision is due at once
            return replace(memory, fitted=0, revised=0)
        return memory

    def dump(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in _NUMBERS}
        return numbers | {
            "axes": self.axes,
            "hyper": _as_json(self.hyper) if self.hyper else None,
            "last_fits": [_as_json(fit) for fit in self.last_fits],
        }


def _as_json(hyper: Hyper) -> dict[str, Any]:
    return {"theta": hyper.theta.tolist(), "sparse": hyper.sparse}
