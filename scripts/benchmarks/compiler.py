"""The gcc recipe against Optuna's TPE with its Wilcoxon pruner, at equal wall time.

    PYTHONPATH=scripts python -m benchmarks.compiler --seconds 300

Both run the recipe's own commands, one at a time. Optuna gets as long as `addbo run` has taken,
its start and its end included. Each winner is then measured in the same way: it and the defaults
take turns on every program, and the gain is by the geometric mean.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
import scipy

from benchmarks.peers import optuna_study, suggested
from benchmarks.tables import table
from orchestrator import Study, Trial
from orchestrator.execution.commands.command import Call, Command
from orchestrator.integrations.hydra.compose import with_hydra
from orchestrator.integrations.hydra.plans import make_plan
from orchestrator.space.space import Params, Space

_RECIPE = Path(__file__).parents[2] / "examples/gcc/study.yaml"
_TIMEOUT = 60  # seconds for a command, as in the recipe


@dataclass(frozen=True)
class Recipe:
    arguments: list[str]  # of `addbo run`
    command: Command
    space: Space
    defaults: Params
    programs: Sequence[str]

    @classmethod
    def read(cls, programs: str) -> "Recipe":
        arguments = [str(_RECIPE), f"task.workloads='{programs}'", "mlflow.enabled=false"]
        (config,) = with_hydra(arguments)
        plan = make_plan(config | {"out": "unused"})
        evaluator: Any = plan.run.evaluator
        problem = plan.identity.problem
        return cls(
            arguments, evaluator.objective, problem.space, problem.baseline, evaluator.workloads
        )

    def build(self, params: Params, program: str, folder: Path) -> Call:
        folder.mkdir(parents=True, exist_ok=True)
        call = self.command.call(Trial(0, json.dumps(params), workload=program), folder)
        for words in call.setup:
            _output(words)
        return call


def _output(words: Sequence[str]) -> str:
    options: dict[str, Any] = {"stderr": subprocess.DEVNULL, "timeout": _TIMEOUT}
    return subprocess.check_output(words, cwd=_RECIPE.parent, text=True, **options)


def _measure(built: Call) -> tuple[str, float]:
    """The program's checksum, and the logarithm of its time."""
    printed = dict(line.split(": ") for line in _output(built.arguments).splitlines())
    return printed["checksum"], math.log(float(printed["milliseconds"]))


@dataclass(frozen=True)
class Search:
    winner: Params
    trials: int
    runs: int  # of single programs


def by_addbo(recipe: Recipe, seconds: float, seed: int, folder: Path) -> Search:
    budget = ["budget.trials=null", f"budget.time={seconds}", f"seed={seed}", f"out={folder}"]
    command = [sys.executable, "-m", "orchestrator", "run", *recipe.arguments, *budget]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    study = Study.open(folder)
    winner = study.best.plain if study.best else recipe.defaults
    return Search(winner, len(study.trials), sum(len(trial.parts) for trial in study.trials))


class _WilcoxonRace:
    """Optuna's objective. A program's result is the log of its time over the defaults'.

    The programs come in a random order, and a pruned trial returns its mean so far for TPE to
    learn from. That mean is held behind the best, with which the pruner compares.
    """

    def __init__(self, recipe: Recipe, seed: int, folder: Path) -> None:
        self._recipe = recipe
        self._rng = np.random.default_rng(seed)
        self._folder = folder
        self._defaults: dict[str, tuple[str, float]] = {}  # the first trial has them
        self.runs = 0

    def __call__(self, trial: optuna.Trial) -> float:
        params = suggested(self._recipe.space.parameters, trial)
        programs = self._recipe.programs
        gaps = []
        for place in self._rng.permutation(len(programs)).tolist():
            gaps.append(self._gap(params, programs[place]))
            if gaps[-1] == math.inf:
                return math.inf
            trial.report(gaps[-1], place)
            if len(gaps) < len(programs) and trial.should_prune():
                return max(mean(gaps), math.nextafter(trial.study.best_value, math.inf))
        return mean(gaps)

    def _gap(self, params: Params, program: str) -> float:
        """It is infinite if the program fails, or if its output is not that of the defaults."""
        self.runs += 1
        try:
            checksum, log_time = _measure(self._recipe.build(params, program, self._folder))
        except subprocess.SubprocessError:
            return math.inf
        right, log_default = self._defaults.setdefault(program, (checksum, log_time))
        return log_time - log_default if checksum == right else math.inf


def by_optuna(recipe: Recipe, seconds: float, seed: int, folder: Path) -> Search:
    pruner = optuna.pruners.WilcoxonPruner(p_threshold=0.1)
    study = optuna_study("TPESampler", recipe.space.parameters, seed, pruner=pruner)
    race = _WilcoxonRace(recipe, seed, folder)
    study.optimize(race, timeout=seconds)
    return Search(study.best_params, len(study.trials), race.runs)


def confirmed(recipe: Recipe, winner: Params, rounds: int, folder: Path) -> list[float]:
    """How many times faster than the defaults it is, and the ends of the 95% interval."""
    builds = {
        program: [
            recipe.build(params, program, folder / f"{place}-{side}")
            for side, params in enumerate([recipe.defaults, winner])
        ]
        for place, program in enumerate(recipe.programs)
    }
    gains = []
    for turn in range(rounds):
        by_program = []
        for program, pair in builds.items():
            order = [1, 0] if turn % 2 else [0, 1]  # so that drift cancels
            found = {side: _measure(pair[side]) for side in order}
            if found[0][0] != found[1][0]:
                sys.exit(f"the winner changes the output of {program}: {winner}")
            by_program.append(found[0][1] - found[1][1])
        gains.append(mean(by_program))
    margin = scipy.stats.t.ppf(0.975, rounds - 1) * stdev(gains) / math.sqrt(rounds)
    return [math.exp(mean(gains) + shift) for shift in (0, -margin, margin)]


METHODS: dict[str, Callable[[Recipe, float, int, Path], Search]] = {
    "`auto`": by_addbo,
    "Optuna TPE, Wilcoxon pruner": by_optuna,
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300, help="for each study")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=10, help="of the final measurement")
    parser.add_argument("--programs", default="*.c", help="'**/*.c' needs Debian's libstb-dev")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("an interval needs at least 2 rounds")
    return options


def main() -> None:
    options = _options()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    recipe = Recipe.read(options.programs)
    rows = []
    gains: dict[str, list[float]] = {name: [] for name in METHODS}
    for seed in range(options.seeds):
        seconds = options.seconds
        for name, method in METHODS.items():
            with TemporaryDirectory() as scratch:
                began = time.monotonic()
                search = method(recipe, seconds, seed, Path(scratch, "study"))
                seconds = time.monotonic() - began
                gain = confirmed(recipe, search.winner, options.rounds, Path(scratch))
            gains[name].append(gain[0])
            counts = [str(seed), f"{seconds:.0f}", str(search.trials), str(search.runs)]
            rows.append([name, *counts, "{:.3f} ({:.3f} to {:.3f})".format(*gain)])
            print(*rows[-1], sep="  ", file=sys.stderr)
    rows += [[name, "all", "", "", "", f"{geometric_mean(gains[name]):.3f}"] for name in METHODS]
    header = ["Method", "Seed", "Seconds", "Trials", "Programs run", "Confirmed speed-up"]
    print(table(header, sorted(rows, key=lambda row: row[0])))


if __name__ == "__main__":
    main()
