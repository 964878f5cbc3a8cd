"""Optuna's TPE as an optimiser of ours, to compare on a study.yaml."""

from typing import Any

import numpy as np
import optuna

from orchestrator.optimizers import Request


class Tpe:
    """Under limits the losses are ranks with the feasible first, which is how TPE orders trials."""

    def suggest(self, request: Request) -> np.ndarray:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        domain, kinds = request.space.domain, optuna.distributions
        ranges: dict[str, Any] = {
            str(axis): kinds.CategoricalDistribution(range(count))
            if count
            else kinds.FloatDistribution(0, 1)
            for axis, count in enumerate(domain.levels.tolist())
        }
        strata, first = np.maximum(domain.levels, 1), domain.starts[:-1]
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=int(request.rng().integers(2**31)))
        )
        points = request.points[request.done]
        known = np.where(domain.levels > 0, domain.level_of(points, strata), points[:, first])
        for row, loss in zip(known.tolist(), request.losses[request.done], strict=True):
            params = dict(zip(ranges, row, strict=True))
            study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=loss))
        drawn = np.array([list(study.ask(ranges).params.values())], dtype=float)
        return domain.at_level((drawn * (domain.levels > 0)).astype(int), strata, drawn)[0]
