"""Other optimisers, with their default settings. Each starts at the defaults, or the centre."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.mixed import Params
from benchmarks.problems import Formula
from orchestrator import Choice, Float, Int, Study
from orchestrator.space.space import Space

Kinds = dict[str, Float | Int | Choice]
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


def suggested(space: Kinds, trial: Any) -> Params:
    """An Optuna trial's values."""
    params: Params = {}
    for name, kind in space.items():
        if any(params.get(parent) != value for parent, value in (kind.when or {}).items()):
            continue
        if isinstance(kind, Choice):
            params[name] = trial.suggest_categorical(name, kind.options)
        else:
            suggest = trial.suggest_int if isinstance(kind, Int) else trial.suggest_float
            params[name] = suggest(name, kind.low, kind.high, log=kind.log)
    return params


def optuna_study(
    sampler: str, space: Kinds, seed: int, options: Any = (), objectives: int = 1, **more: Any
) -> Any:
    """It starts where we do."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    made = getattr(optuna.samplers, sampler)(seed=seed, **dict(options))
    study = optuna.create_study(sampler=made, directions=["minimize"] * objectives, **more)
    study.enqueue_trial(Study(space).ask().params)
    return study


def optuna_mixed(sampler: str, space: Kinds, objective: Any, trials: int, seed: int) -> None:
    study = optuna_study(sampler, space, seed)
    study.optimize(lambda trial: objective(suggested(space, trial)), trials)


def random_mixed(space: Kinds, objective: Any, trials: int, seed: int) -> None:
    Study(space, optimizer="random", seed=seed).optimize(objective, trials)


def climber(space: Kinds, objective: Any, trials: int, seed: int) -> None:
    """Redraws or nudges about three parameters of the best point, and keeps what is no worse."""
    rng, cube = np.random.default_rng(seed), Space(space)
    best = Study(space).ask().params
    least, axis_of = objective(best), cube.domain.axis_of
    for _ in range(trials - 1):
        params = best
        point = cube.encode(params)
        nudged = point + rng.uniform(0, 0.4) * rng.normal(size=len(point))
        while params == best:
            moved = np.where(cube.domain.smooth, nudged, rng.random(len(point)))
            chosen = rng.permutation(cube.domain.axes) < rng.geometric(1 / 3)
            exact = {
                name: best[name]
                for name, c in zip(space, chosen, strict=True)
                if not c and name in best
            }
            params = cube.decode(np.where(chosen[axis_of], moved, point), exact)
        value = objective(params)
        if value <= least:
            best, least = params, value


MIXED_PEERS: dict[str, Callable[[Kinds, Any, int, int], None]] = {
    "random": random_mixed,
    "climber": climber,
    "optuna_tpe": partial(optuna_mixed, "TPESampler"),
    "optuna_gp": partial(optuna_mixed, "GPSampler"),
}
