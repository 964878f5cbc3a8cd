"""How well fan-out, parallel trials and sweeps use their workers."""

import heapq
import os
import secrets
import subprocess
import sys
import time
from contextlib import chdir, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import problems
from benchmarks.timing import ADDBO, Figures, ceiling, on_cores, timed
from orchestrator import Float, Study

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
        began, peak, command = time.perf_counter(), 0, [*ADDBO, "run", "study.yaml", *overrides]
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


def nodes() -> Figures:
    """12 studies of 20 one-second trials, while all three of an autoscaler's nodes are up."""
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    code = "import time\ndef loss(params):\n    time.sleep(1)\n    return params['x'].sum()"
    with (
        TemporaryDirectory() as scratch,
        chdir(scratch),
        patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex()),
        import_module("clusters").cluster(0, workers=3) as cluster,
    ):
        joining = "ray=cluster", f"ray.address={cluster.address}", "mlflow.enabled=false"
        studies = _run(
            code, "-m", "seed=range(12)", "budget.trials=20", "ray.upload=false", *joining
        )[2]
    trials = [trial for study in studies for trial in study.trials]
    spans = np.array([(trial.started, trial.finished) for trial in trials], dtype=float)
    starts, ends = np.sort(spans, 0).T
    first, last = starts[2:][starts[2:] < ends[:-2]].min(), starts.max()  # from three at once
    yield (
        "Share of time that 3 nodes are busy",
        np.diff(spans.clip(first, last)).sum() / (3 * (last - first)),
    )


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
    for name in ("levy-30", "ridge-25", "powell-24", "rastrigin-20"):
        cases = [(problems.TUNING[name](seed), seed) for seed in range(3)]
        ratios = [_regret(problem, 8, seed) / _regret(problem, 1, seed) for problem, seed in cases]
        yield f"Regret with 8 workers over 1, {name}", geometric_mean(ratios)


def sweep() -> Figures:
    _, peak, studies = _run(
        _COMPUTES.replace("15_000_000", "9"), "-m", "seed=range(100)", "budget.trials=12"
    )
    yield "Studies finished, of 100", sum(len(study.trials) == 12 for study in studies)
    yield "  peak GiB", peak


def cores() -> Figures:
    options, seconds = ("-m", "seed=range(6)", "budget.trials=14", "mlflow.enabled=false"), []
    for cpus in (1, 2):
        with on_cores(cpus):
            seconds.append(_run(_COMPUTES, *options, f"ray.cpus={cpus}")[0])
    yield "A CPU-bound sweep: speed of two cores over one", seconds[0] / seconds[1]
    yield ceiling("sum(i * i for i in range(40_000_000))")


def _nothing(*_: object) -> None:
    pass


def fan_out() -> Figures:
    import ray

    from orchestrator.execution.ray.fan_out import RayFanOut
    from orchestrator.execution.ray.session import connected
    from orchestrator.execution.settings import RaySettings
    from orchestrator.models.paper.additive import Sample, score_partition
    from orchestrator.models.paper.kernels import Kernel

    points, clock, heavy = np.random.default_rng(0).random((500, 40)), time.perf_counter, []
    sample = Sample(points, np.sin(6 * points).sum(1) / 4, Kernel(), 5)
    partitions = [np.arange(40).reshape(8, 5).tolist()] * 24
    for cpus in (1, 2):
        with on_cores(cpus), connected(RaySettings(cpus=cpus)):
            score = partial(RayFanOut(), score_partition, sample)
            score(partitions[:4])
            heavy.append(timed(partial(score, partitions), clock))
    yield "Scoring heavy candidates: speed of two cores over one", heavy[0] / heavy[1]
    yield ceiling(
        "import numpy as np\nx = np.ones((500, 500))\nfor _ in range(300): np.exp(-x) @ x"
    )

    with connected(RaySettings(cpus=2)):
        empty, fan, model = ray.remote(_nothing), RayFanOut(), np.ones((200, 200))

        def plain(*shared: object) -> None:
            stored = list(map(ray.put, shared))
            ray.get([empty.remote(*stored) for _ in range(100)])

        ways = partial(fan, _nothing, model, range(100)), plain, partial(plain, model)
        ours, bare, given = np.median([[timed(way, clock) for way in ways] for _ in range(31)], 0)
    yield "Fan-out of 100 tasks over 100 empty Ray tasks", ours / bare
    yield "  over 100 empty ones that are given the model", ours / given
    yield "  milliseconds a task", 10 * ours


MEASUREMENTS = (fan_out, busy, nodes, parallel, sweep, cores)
