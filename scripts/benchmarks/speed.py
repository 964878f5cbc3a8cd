"""Speed and scale. Each figure is a ratio from one run, or an amount of memory."""

import json
import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import problems, tradeoffs
from benchmarks.peers import PEERS
from benchmarks.timing import ADDBO, Figures, in_turn_and_at_once, timed, wall
from orchestrator import EarlyStopping, Float, Study


def _study(dim: int, results: int = 0, **options: Any) -> tuple[Study, Callable[[Any], float]]:
    """A study of Levy's function that already holds some random results."""
    problem = problems.placed(problems.levy, dim, 20, 0)
    study = Study({"x": Float(0, 1, size=dim)}, **options)
    for x in np.random.default_rng(0).random((results, dim)):
        study.add({"x": x}, problem.function(x))
    return study, lambda params: problem.function(params["x"])


def _suggestions(dim: int, results: int, count: int) -> tuple[float, float]:
    """Their CPU seconds, the first fit included, and the process's peak GiB."""
    warm, loss = _study(3)
    warm.optimize(loss, 40)
    study, loss = _study(dim, results)
    seconds = timed(lambda: study.optimize(loss, results + count))
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) / 2**20


def _growth(label: str, small: tuple[int, int, int], large: tuple[int, int, int]) -> Figures:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        (less, _), (more, memory) = pool.map(_suggestions, *zip(small, large, strict=True))
    yield label, more / less
    yield "  CPU seconds of the larger", more
    yield "  peak GiB", memory


def optuna() -> Figures:
    for dim in (30, 96):
        function = problems.placed(problems.levy, dim, 20, 0).function
        PEERS["optuna_gp"](function, dim, 12, 0)  # imports are left out, on both sides
        theirs = timed(lambda f=function, d=dim: PEERS["optuna_gp"](f, d, 200, 0))  # type: ignore[misc]
        yield f"CPU time over Optuna GP's, {dim} parameters", _suggestions(dim, 0, 200)[0] / theirs


def outcomes() -> Figures:
    """100 trials of 25 parameters."""
    for mode in ("front", "limit"):
        task = tradeoffs.TRADEOFFS[f"basins-25, {mode}"](0)

        def seconds(method: str, trials: int, seed: int, task: Any = task) -> float:
            if method == "single":
                study = Study(task.space, seed=seed)
                return timed(lambda: study.optimize(lambda p: task.function(p)[0], trials))
            return timed(lambda: tradeoffs.search(method, task, task.function, trials, seed))

        for method in ("auto", "optuna_gp"):  # imports are left out, on both sides
            seconds(method, 14, 0)
        one, two = (median(seconds(m, 100, seed) for seed in range(3)) for m in ("single", "auto"))
        yield f"CPU time of two outcomes over one, as a {mode}", two / one
        yield "  over Optuna GP's with the two", two / seconds("optuna_gp", 100, 0)


def reports() -> Figures:
    """300 trials of up to 50 steps, on disk."""
    spent, count, rule = 0.0, 0, EarlyStopping(max_step=50)
    with TemporaryDirectory() as scratch:
        study = Study(
            {"x": Float(0, 1, size=5)}, optimizer="random", early_stopping=rule, path=scratch
        )
        for trial in (study.ask() for _ in range(300)):
            for step in range(1, 51):
                value, began = trial.params["x"].sum() + 1 / step, time.perf_counter()
                stop = trial.report(value, step)
                spent, count = spent + time.perf_counter() - began, count + 1
                if stop:
                    break
            study.tell(trial.id, value)
    yield "Milliseconds for a report, on average", 1000 * spent / count


def parameters() -> Figures:
    return _growth("Ten suggestions, 1,000 parameters over 100", (100, 1000, 10), (1000, 1000, 10))


def trials() -> Figures:
    return _growth("Ten suggestions, 5,000 trials over 500", (50, 500, 10), (50, 5000, 10))


def direct() -> Figures:
    from scipy.optimize import direct as scipys

    from orchestrator.models import linalg
    from orchestrator.models.paper import additive, kernels
    from orchestrator.optimizers.paper.add_gp_ucb import _Search, maximise_group

    points = np.random.default_rng(0).random((200, 24))
    gains = -linalg.standardise(np.array([problems.levy(20 * x - 7) for x in points]))
    groups, scales = np.arange(24).reshape(4, 6).tolist(), additive.Scales(0.4, 0.25, 0.01)
    model = additive.condition(points, gains, groups, kernels.Kernel(), scales)
    speeds, edges = [], []
    for group in [0, 1, 2, 3] * 3:

        def loss(z: np.ndarray, group: int = group) -> float:
            return -float(np.dot([1, 2], np.ravel(model.predict(group, z[None]))))

        began = time.process_time()
        theirs = scipys(loss, [(0, 1)] * 6, maxfun=600, locally_biased=False, vol_tol=0)
        between = time.process_time()
        ours = maximise_group(model, _Search(group, theirs.nfev, 4.0))
        speeds.append((between - began) / (time.process_time() - between))
        edges.append(loss(ours) / theirs.fun)
    yield "Searching a group: speed over scipy.optimize.direct", median(speeds)
    yield "  its worst value found, over SciPy's", min(edges)


def storage() -> Figures:
    from orchestrator.integrations.mlflow.runs import StudyRun
    from orchestrator.integrations.mlflow.uploads import Uploads
    from orchestrator.storage.metadata import Tracking

    def logged(folder: Path, size: int) -> Callable[[], None]:
        study, loss = _study(50, size, optimizer="random")
        study._engine.store.update(mlflow=Tracking(f"sqlite:///{folder}.db", "speed"))
        study._engine.store.save_as(folder)
        study, run = Study.open(folder), StudyRun(folder, Uploads(print), None)

        def one_more() -> None:
            trial = study.ask()
            study.tell(trial.id, loss(trial.params))
            run.log_new_iterations()

        return one_more

    with TemporaryDirectory() as scratch:
        early, late = (logged(Path(scratch, str(size)), size) for size in (50, 5000))
        ratio = median(timed(late) / timed(early) for _ in range(31))
        tracemalloc.start()
        study, loss = _study(50, optimizer="random")
        study.optimize(loss, 2000)
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    yield "Storing and logging a trial, at 5,000 over at 50", ratio
    yield "  KiB kept for each trial of 50 parameters", kept / 2000 / 2**10


def large() -> Figures:
    """CPU time of commands on a study of 50 parameters, whose results were added from outside."""
    took: dict[str, list[float]] = {"status": [], "best": [], "resume": []}
    with TemporaryDirectory() as scratch:
        space = {f"x{i}": {"float": [0, 1]} for i in range(50)}
        code = "def loss(params):\n    return sum((x - 0.3) ** 2 for x in params.values())"
        Path(scratch, "model.py").write_text(code)
        Path(scratch, "study.yaml").write_text(
            json.dumps({"task": {"function": "model.py:loss", "space": space}})
        )
        for count in (50, 5000):
            table = np.random.default_rng(0).random((count, 50))
            header = ",".join([*space, "value"])
            np.savetxt(
                Path(scratch, "in.csv"),
                np.c_[table, np.square(table - 0.3).sum(1)],
                delimiter=",",
                header=header,
            )
            first = "ray=none", "mlflow.enabled=false", "budget.trials=0", "warm_start=in.csv"
            wall([*ADDBO, "run", "study.yaml", f"out={count}", *first], cwd=scratch)
            for name, times in took.items():
                more = [f"budget.trials={count + 3}", "warm_start=null"] if name == "resume" else []
                run = partial(wall, [*ADDBO, name, str(count), *more], cwd=scratch)
                times.append(timed(run, lambda: sum(os.times()[2:4])))
    for name, (small, big) in took.items():
        yield f"{name}: 5,000 trials over 50", big / small
        yield "  its CPU seconds", big


def page() -> Figures:
    with TemporaryDirectory() as scratch:
        study, _ = _study(100, 1000)
        study._engine.store.save_as(Path(scratch))
        yield (
            "Report of 1,000 trials and 100 parameters: seconds",
            wall([*ADDBO, "report", scratch]),
        )
        yield "  MB", Path(scratch, "report.html").stat().st_size / 1e6


def start() -> Figures:
    ours, scipys = (
        [sys.executable, "-Pc", f"import {m}"] for m in ("orchestrator.study", "scipy.optimize")
    )
    yield (
        "import orchestrator over scipy.optimize",
        median(wall(ours) / wall(scipys) for _ in range(7)),
    )


def together() -> Figures:
    """With the user's default thread settings, which the rest of the benchmark overrides."""
    environment = {key: value for key, value in os.environ.items() if "NUM_THREADS" not in key}
    studies = [*ADDBO, "run", "ray=none", "mlflow.enabled=false", "budget.trials=200"]
    loops = [sys.executable, "-c", "sum(i * i for i in range(50_000_000))"]
    labels = "CPU time of four studies at once over in turn", "  the same for four plain processes"
    with TemporaryDirectory() as scratch:
        for label, command in zip(labels, (studies, loops), strict=True):
            options = {"cwd": scratch, "env": environment}
            yield (
                label,
                1 / in_turn_and_at_once(command, 4, lambda: sum(os.times()[2:4]), **options),
            )


MEASUREMENTS = (
    optuna,
    outcomes,
    reports,
    parameters,
    trials,
    direct,
    storage,
    large,
    page,
    start,
    together,
)
