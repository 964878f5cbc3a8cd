"""What `auto` remembers from one suggestion to the next."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from orchestrator.models.smooth.fitting import Hyper
from orchestrator.optimizers.groups import by_axes
from orchestrator.optimizers.protocol import Partition, Request
from orchestrator.space.space import Space


@dataclass
class Memory:
    hyper: Hyper | None = None  # of the outcome's model
    fitted: int = 0  # how many results its last fit saw
    revised: int = 0  # and the last choice of a partition
    revisions: int = 0
    share: float = 1.0  # the additive share at that time
    last_fits: list[Hyper] | None = None  # under the dense prior and under the sparse
    last_fits_saw: int = 0  # the last trial that those saw
    sparse_lead: float = 0.0  # by how much the sparse one has lately predicted better
    replicates: int = 0  # trials spent on telling roughness from noise
    safety: Hyper | None = None  # of the model of failures

    @classmethod
    def load(cls, stored: dict[str, Any], space: Space) -> "Memory":
        """A parameter that was not there before starts at its prior."""
        if "axes" not in stored:  # release 0.1.0 had another model, whose fit is of no use
            return cls()
        before = {name: place for place, name in enumerate(stored["axes"])}
        places = np.array([before.get(name, -1) for name in space.names])

        def read(value: Any) -> Any:
            if isinstance(value, dict):
                return Hyper(np.array(value["theta"]), value["sparse"]).taking(places)
            return list(map(read, value)) if isinstance(value, list) else value

        own = cls(**{f.name: read(stored[f.name]) for f in fields(cls) if f.name in stored})
        return own if stored["axes"] == space.names else replace(own, fitted=0, revised=0)

    def dump(self, space: Space) -> dict[str, Any]:
        def write(value: Any) -> Any:
            if isinstance(value, Hyper):
                return {"theta": value.theta.tolist(), "sparse": value.sparse}
            return list(map(write, value)) if isinstance(value, list) else value

        return {"axes": space.names} | {k: write(v) for k, v in vars(self).items()}


def load(request: Request, column: int) -> tuple[Memory, Partition]:
    """Of one outcome. A single outcome's groups are the study's; several each have their own."""
    if not (stored := request.state.get("outcomes")):
        return Memory.load(request.state if column == 0 else {}, request.space), request.partition
    own = stored[column] if len(stored) == request.scores.losses.shape[1] else {"groups": []}
    return Memory.load(own, request.space), by_axes(own["groups"], request.space)


def dump(outcomes: list[tuple[Memory, Partition]], space: Space) -> dict[str, Any]:
    if len(outcomes) == 1:
        return outcomes[0][0].dump(space)
    return {
        "outcomes": [
            memory.dump(space) | {"groups": [[space.names[a] for a in group] for group in groups]}
            for memory, groups in outcomes
        ]
    }
