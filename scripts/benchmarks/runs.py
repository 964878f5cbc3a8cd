"""One method on one problem."""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from benchmarks import problems, tradeoffs
from benchmarks.ablations import ABLATED, Ablated, dropped
from benchmarks.mixed import MIXED, Mixed
from benchmarks.peers import MIXED_PEERS, PEERS
from benchmarks.problems import Problem
from benchmarks.programs import PROGRAMS
from benchmarks.settings import HIDDEN, SETTINGS
from benchmarks.timing import timed
from orchestrator import Float, Study
from orchestrator.space.space import Space


def real(name: str, seed: int) -> Problem:
    """A built-in task on the unit cube. One that is maximised is negated."""
    task = getattr(import_module(f"orchestrator.tasks.{name}"), name)()
    space, sign = Space(task.space), 1 if task.direction == "minimize" else -1

    def function(x: np.ndarray) -> float:
        params = {key: np.asarray(value) for key, value in space.decode(x).items()}
        return sign * task.objective.target(params)

    return Problem(space.domain.dim, function)


REAL = {name: partial(real, name) for name in ("lasso", "faces", "rover", "cheetah")}
PROBLEMS: dict[str, Callable[[int], Problem | Mixed]] = {
    **problems.TUNING,
    **problems.HELD_BACK,
    **problems.NOISY,
    **problems.GROUPED,
    **problems.WIDE,
    **REAL,
    **MIXED,
    **PROGRAMS,
    **SETTINGS,
    **HIDDEN,
}


class Run(NamedTuple):
    method: str
    problem: str
    seed: int
    trials: int


def _pairs(groups: Any) -> set[tuple[int, int]]:
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


def _ours(space: Any, function: Callable[[Any], float], run: Run) -> Study:
    optimizer = Ablated(without=dropped(run.problem, run.seed)) if run.method == ABLATED else "auto"
    study = Study(space, optimizer=optimizer, seed=run.seed)
    for _ in range(run.trials):
        trial = study.ask()
        study.tell(trial.id, function(trial.params))
    return study


def _tradeoff(run: Run) -> dict[str, Any]:
    task, results, inside = tradeoffs.TRADEOFFS[run.problem](run.seed), [], 0.0

    def function(params: Any) -> Any:
        nonlocal inside
        inside += timed(lambda: results.append(task.function(params)))
        return results[-1]

    seconds = timed(lambda: tradeoffs.search(run.method, task, function, run.trials, run.seed))
    values = [task.score(np.array(results[: n + 1], dtype=float)) for n in range(len(results))]
    return run._asdict() | {"cpu": seconds - inside, "values": values}


def measure(run: Run) -> dict[str, Any]:
    """Every noise-free value, the CPU seconds outside the objective and, for us, the pairs' F1."""
    if run.problem in tradeoffs.TRADEOFFS:
        return _tradeoff(run)
    problem = PROBLEMS[run.problem](run.seed)
    rng, values, inside, extra = np.random.default_rng([run.seed, 2]), [], 0.0, {}

    def function(argument: Any) -> float:
        nonlocal inside
        began = time.process_time()
        values.append(float(problem.function(argument)))
        inside += time.process_time() - began
        return values[-1] + getattr(problem, "noise", 0) * rng.normal()

    began = time.process_time()
    if isinstance(problem, Mixed):
        if run.method in MIXED_PEERS:
            MIXED_PEERS[run.method](problem.space, function, run.trials, run.seed)
        else:
            _ours(problem.space, function, run)
    elif run.method in PEERS:
        PEERS[run.method](function, problem.dim, run.trials, run.seed)
    else:
        study = _ours({"x": Float(0, 1, size=problem.dim)}, lambda p: function(p["x"]), run)
        found = _pairs([int(name[2:-1]) for name in group] for group in study.partition)
        if true := _pairs(problem.groups or ()):
            extra["f1"] = 2 * len(found & true) / (len(found) + len(true))
    seconds = time.process_time() - began - inside
    return run._asdict() | {"cpu": seconds, "values": values[: run.trials]} | extra
