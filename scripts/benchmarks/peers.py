"""Other optimisers, with their default settings. Each starts at the centre of the unit cube."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.problems import Formula

Method = Callable[[Formula, int, int, int], None]  # objective, dimension, trials, seed


def random_search(objective: Formula, dim: int, trials: int, seed: int) -> None:
    points = np.random.default_rng([seed, 1]).random((trials, dim))
    points[0] = 0.5
    for point in points:
        objective(point)


def cma_es(objective: Formula, dim: int, trials: int, seed: int) -> None:
    import cma

    centre = np.full(dim, 0.5)
    objective(centre)
    options = {"bounds": [0, 1], "seed": seed + 1, "verbose": -9, "verb_log": 0}
    strategy = cma.CMAEvolutionStrategy(centre, 0.2, options)
    for _ in range(0, trials - 1, strategy.popsize):
        generation = strategy.ask()
        strategy.tell(generation, list(map(objective, generation)))


def optuna_with(sampler: str, objective: Formula, dim: int, trials: int, seed: int) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    unit: Any = optuna.distributions.FloatDistribution(0, 1)
    space = {f"x{i:04}": unit for i in range(dim)}
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.enqueue_trial(dict.fromkeys(space, 0.5))
    for _ in range(trials):
        trial = study.ask(space)
        study.tell(trial, objective(np.array([trial.params[name] for name in space])))


def botorch_default(objective: Formula, dim: int, trials: int, seed: int) -> None:
    """SingleTaskGP and LogEI after ten Sobol points. Nine fits in ten start from the last."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    sobol = torch.quasirandom.SobolEngine(dim, scramble=True, seed=seed)
    points = [np.full(dim, 0.5), *sobol.draw(9, dtype=torch.double).numpy()]
    gains = [-objective(point) for point in points]
    cube = torch.tensor(np.outer([0.0, 1.0], np.ones(dim)))
    fitted: list[torch.Tensor] = []
    for count in range(len(points), trials):
        model = SingleTaskGP(torch.tensor(np.array(points)), torch.tensor(gains).double()[:, None])
        if count % 10:
            for parameter, last in zip(model.parameters(), fitted, strict=True):
                parameter.data.copy_(last)
        fit_gpytorch_mll(
            ExactMarginalLogLikelihood(model.likelihood, model),
            optimizer_kwargs={"options": {"maxiter": 20 if count % 10 else 200}},
        )
        fitted = [parameter.detach() for parameter in model.parameters()]
        chosen, _ = optimize_acqf(
            LogExpectedImprovement(model, best_f=max(gains)),
            bounds=cube,
            q=1,
            num_restarts=4,
            raw_samples=512,
            options={"sample_around_best": True, "maxiter": 200},
        )
        points.append(chosen[0].numpy())
        gains.append(-objective(points[-1]))


PEERS: dict[str, Method] = {
    "random": random_search,
    "cma_es": cma_es,
    "optuna_tpe": partial(optuna_with, "TPESampler"),
    "optuna_gp": partial(optuna_with, "GPSampler"),
    "botorch": botorch_default,
}
