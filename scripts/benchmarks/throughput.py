"""How well parallel trials and sweeps use their workers."""

import heapq
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks import problems
from orchestrator import Float, Study

Figures = Iterator[tuple[str, float]]
_RUN = [sys.executable, "-Pm", "orchestrator", "run"]
_STUDY = "task: {function: model.py:loss, space: {x: {float: [0, 1], size: 20}}}"
_WAITS = """
import random, time
def loss(params, trial):
    time.sleep(random.Random(trial.id).uniform(2, 20))
    return ((params["x"] - 0.3) ** 2).sum()
"""
_COMPUTES = "def loss(params):\n    return sum(i * i for i in range(15_000_000)) * params['x'][0]"


def _run(code: str, *overrides: str) -> tuple[float, float, list[Study]]:
    """Its seconds, its peak GiB over all its processes, and its studies."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "model.py").write_text(code)
        Path(scratch, "study.yaml").write_text(_STUDY)
        began, peak, command = time.perf_counter(), 0, [*_RUN, "study.yaml", *overrides]
        process = psutil.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
                process.wait(2)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        studies = [Study.open(file.parent) for file in Path(scratch).rglob("study.db")]
        return time.perf_counter() - began, peak / 2**30, studies


def busy() -> Figures:
    (study,) = _run(_WAITS, "parallel=8", "trial.cpus=0.25", "budget.trials=80")[2]
    starts, ends = np.array([(trial.started, trial.finished) for trial in study.trials]).T
    worked = (np.minimum(ends, starts.max()) - starts).sum()
    yield "Share of time that 8 workers are busy", worked / (8 * np.ptp(starts))


def _regret(problem: problems.Problem, workers: int, seed: int) -> float:
    """After 200 trials that last 2 to 20 seconds on a simulated clock."""
    study, rng = Study({"x": Float(0, 1, size=problem.dim)}, seed=seed), np.random.default_rng(seed)
    flying: list[tuple[float, int, float]] = []
    now = 0.0
    for _ in range(200):
        trial = study.ask()
        value = problem.function(trial.params["x"])
        heapq.heappush(flying, (now + rng.uniform(2, 20), trial.id, value))
        if len(flying) == workers:
            now, trial_id, value = heapq.heappop(flying)
            study.tell(trial_id, value)
    return min([t.value for t in study.trials if t.value is not None] + [f[2] for f in flying])


def parallel() -> Figures:
    for name in ("levy-30", "ridge-25", "powell-24"):
        cases = [(problems.TUNING[name](seed), seed) for seed in range(2)]
        ratios = [_regret(problem, 8, seed) / _regret(problem, 1, seed) for problem, seed in cases]
        yield f"Regret with 8 workers over 1, {name}", geometric_mean(ratios)


def sweep() -> Figures:
    _, peak, studies = _run(
        _COMPUTES.replace("15_000_000", "9"), "-m", "seed=range(100)", "budget.trials=12"
    )
    yield "Studies finished, of 100", sum(len(study.trials) == 12 for study in studies)
    yield "  peak GiB", peak


def cores() -> Figures:
    options = "-m", "seed=range(6)", "budget.trials=14", "mlflow.enabled=false"
    one, two = (_run(_COMPUTES, *options, f"ray.cpus={cpus}")[0] for cpus in (1, 2))
    yield "A CPU-bound sweep: speed of two cores over one", one / two


MEASUREMENTS = (busy, parallel, sweep, cores)
