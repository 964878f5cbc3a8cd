"""Its settings, and whose turn it is: the start-up design's or the model's."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from orchestrator.errors import whole
from orchestrator.optimizers.auto.design import design_point
from orchestrator.optimizers.groups import GroupNames, canonical, given_groups
from orchestrator.optimizers.protocol import Partition, Request, Suggestion
from orchestrator.optimizers.random import random_point
from orchestrator.space.space import Space


def can_model(request: Request) -> bool:
    scores = request.scores
    within = scores.feasible[request.done].all()  # then only objectives tell them apart
    return bool(scores.varying[: len(scores.worst) if within else None].any())


@dataclass(frozen=True, kw_only=True)
class Auto:
    """An additive model that learns its groups, and allows for what is not additive."""

    name: ClassVar[str] = "auto"
    groups: GroupNames = "learn"
    group_size: int = 6  # the most parameters in a learned group

    def start(self, space: Space, seed: int) -> Partition:
        whole("group_size", self.group_size, 1)
        fixed, free = given_groups(self.groups, space)
        return canonical(fixed + [[axis] for axis in free])

    def suggest(self, request: Request) -> Suggestion:
        if (point := design_point(request, modelled=can_model(request))) is not None:
            return Suggestion(point, request.state)
        from orchestrator.optimizers.auto import step  # slow to import

        try:
            groups = given_groups(self.groups, request.space)
            return step.suggest(request, step.Grouping(*groups, int(self.group_size)))
        except np.linalg.LinAlgError as error:
            reason = f"the model failed ({error}), so this point is random and the fit restarts"
            return Suggestion(
                random_point(request.space.domain, request.rng()), {}, fallback=reason
            )
