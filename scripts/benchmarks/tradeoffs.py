"""Problems with several results, each as a front and under a limit. All results are minimised."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import moocore
import numpy as np

from benchmarks import problems, programs
from benchmarks.mixed import Params
from benchmarks.peers import Kinds, optuna_study, suggested
from orchestrator import Float, Study

Results = Callable[[Params], Sequence[float]]
_SAMPLERS = {"optuna_tpe": "TPESampler", "optuna_gp": "GPSampler", "nsga": "NSGAIISampler"}
METHODS = ["auto", *_SAMPLERS]


@dataclass(frozen=True)
class Tradeoff:
    space: Kinds
    function: Results
    worst: tuple[float, ...]  # bounds the hypervolume; no method is told it
    limit: float | None  # on each result but the first; None asks for the front

    def score(self, results: np.ndarray) -> float:
        """The best feasible value, or the share of the box from 0 to `worst` that is left open."""
        if self.limit is None:
            return 1 - moocore.hypervolume(results, ref=self.worst) / float(np.prod(self.worst))
        return results[(results[:, 1:] <= self.limit).all(1), 0].min(initial=self.worst[0])


def _jpeg(limited: bool, seed: int) -> Tradeoff:
    space, error_and_bits = programs.jpeg()
    return Tradeoff(space, error_and_bits, (500, 3), 0.8 if limited else None)


def _pixels(limited: bool, seed: int) -> Tradeoff:
    task = programs.neighbours(seed)

    def function(p: Params) -> Sequence[float]:
        return task.function(p), sum(p[f"use{i}"] for i in range(64))

    return Tradeoff(task.space, function, (0.6, 65), 16 if limited else None)


def _cube(dim: int, function: Callable[[np.ndarray], Sequence[float]]) -> tuple[Kinds, Results]:
    space: Kinds = {f"x{i}": Float(0, 1, default=0.5) for i in range(dim)}
    return space, lambda p: function(np.array([p[name] for name in space]))


def _octant(limited: bool, seed: int) -> Tradeoff:
    """DTLZ2 (Deb et al., 2002) with three objectives, and its optimum moved off the centre."""
    optimum = np.random.default_rng(seed).uniform(0.1, 0.9, 18)

    def function(x: np.ndarray) -> Sequence[float]:
        (a, b), radius = x[:2] * np.pi / 2, 1 + np.square(x[2:] - optimum).sum()
        return radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])

    return Tradeoff(*_cube(20, function), (2, 2, 2), 0.5 if limited else None)


def _two_basins(limited: bool, seed: int) -> Tradeoff:
    """Levy's function and a bowl, with optima apart. Each is 1 at the centre."""
    levy = problems.placed(problems.levy, 25, 20, seed).function
    bowl = problems.placed(
        lambda z: float(z**2 @ np.geomspace(1, 30, 25)), 25, 1, seed + 99
    ).function
    units = levy(np.full(25, 0.5)), bowl(np.full(25, 0.5))
    cube = _cube(25, lambda x: (levy(x) / units[0], bowl(x) / units[1]))
    return Tradeoff(*cube, (3, 3), 0.5 if limited else None)


_MAKERS = {"jpeg-64": _jpeg, "pixels-65": _pixels, "dtlz2-20": _octant, "basins-25": _two_basins}
TRADEOFFS = {
    f"{name}, {mode}": partial(make, mode == "limit")
    for mode in ("front", "limit")
    for name, make in _MAKERS.items()
}


def search(method: str, task: Tradeoff, function: Results, trials: int, seed: int) -> None:
    names = "abc"[: len(task.worst)]
    objectives = dict.fromkeys(names if task.limit is None else "a", "minimize")
    if method == "auto":
        limits = [f"{name} <= {task.limit}" for name in names if name not in objectives]
        study = Study(task.space, seed=seed, objectives=objectives, outcome_constraints=limits)
        study.optimize(lambda p: dict(zip(names, function(p), strict=True)), trials)
        return

    def objective(trial):  # type: ignore[no-untyped-def]
        results = function(suggested(task.space, trial))
        for name, value in zip(names[len(objectives) :], results[1:], strict=False):
            trial.set_constraint(name, value - task.limit)
        return list(results[: len(objectives)])

    options = {"population_size": 20} if method == "nsga" else {}
    with warnings.catch_warnings(action="ignore"):
        peer = optuna_study(_SAMPLERS[method], task.space, seed, options, len(objectives))
        peer.optimize(objective, trials)
