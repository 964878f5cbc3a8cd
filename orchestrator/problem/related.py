"""Results that measured something like today's objective: another study's, or an earlier version's.

They teach the optimiser, and never count as results. A `RelatedStudy` holds them as they were
found, and `placed` puts them into today's space.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.problem import Problem
from orchestrator.space.space import Params


@dataclass(frozen=True, kw_only=True)
class RelatedStudy:
    """What a study keeps of a source. It is plain JSON, and holds no secrets."""

    name: str  # by which users know it
    params: list[Params]  # of each trial, by the axes of the source's own space
    results: list[dict[str, float] | None]  # of each trial, by metric; None for a failure
    # Of each metric, the source's objective first: "minimize", "maximize", or None if not known.
    directions: dict[str, str | None]

    def as_json(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A related study as arrays, in today's space and for today's outcomes."""

    name: str
    points: np.ndarray  # (trials, columns); a value outside today's range lies outside the cube
    losses: np.ndarray  # (trials, outcomes), on the source's own scale; NaN where there is none
    failed: np.ndarray  # (trials,)
    shared: np.ndarray  # (axes,): whether the source has each of today's axes
    signed: np.ndarray  # (outcomes,): whether it is known that the source's lower losses are better


def placed(study: RelatedStudy, problem: Problem) -> Placed:
    """An outcome takes the source's metric of the same name. The first may take its objective."""
    space = problem.space
    metrics = [name if name in study.directions else None for name in problem.goal.outcomes]
    metrics[0] = metrics[0] or next(iter(study.directions))
    losses = np.full((len(study.results), len(metrics)), np.nan)
    signed = np.zeros(len(metrics), dtype=bool)
    for column, metric in enumerate(metrics):
        if metric is None:
            continue
        direction = study.directions[metric]
        values = np.array([(result or {}).get(metric, np.nan) for result in study.results])
        losses[:, column] = -values if direction == "maximize" else values
        signed[column] = direction is not None
    known = set().union(*study.params)
    return Placed(
        name=study.name,
        points=space.locate(study.params),
        losses=losses,
        failed=np.array([result is None for result in study.results]),
        shared=np.array([axis in known for axis in space.names]),
        signed=signed,
    )
