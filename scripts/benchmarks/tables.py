"""Results as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benchmarks.ablations import INGREDIENTS, dropped
from benchmarks.peers import PEERS

Result = dict[str, Any]
_STOPS = (50, 100, 200)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _by(results: list[Result], key: str) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result[key]].append(result)
    return groups


def _bests(results: list[Result], trials: int | None = None) -> list[float]:
    return [min(result["values"][:trials]) for result in results]


def _spread(values: list[float]) -> str:
    ends = f" ({min(values):.3g} to {max(values):.3g})" if len(values) > 1 else ""
    return f"{median(values):.3g}{ends}" if values else ""


def values(results: list[Result]) -> str:
    """The best value: its median over the seeds, and its range. Then the median CPU seconds."""
    methods = _by(results, "method")
    rows = [
        [name, *(_spread(_bests(_by(runs, "method")[method])) for method in methods)]
        for name, runs in _by(results, "problem").items()
    ]
    seconds = [f"{median(run['cpu'] for run in runs):.0f}" for runs in methods.values()]
    return table(["Problem", *methods], [*rows, ["CPU seconds", *seconds]])


def _ratios(results: list[Result], method: str, trials: int) -> list[float]:
    """For each problem, the method's median regret over the best peer's."""
    ratios = []
    for runs in _by(results, "problem").values():
        medians = {
            name: median(_bests(alike, trials)) for name, alike in _by(runs, "method").items()
        }
        best_peer = min(value for name, value in medians.items() if name in PEERS)
        ratios.append(medians[method] / max(best_peer, 1e-12))
    return ratios


def scores(results: list[Result]) -> str:
    """The geometric mean of those ratios, each held within 0.1 and 10."""
    if not any(result["method"] in PEERS for result in results):
        return ""
    stops = [stop for stop in _STOPS if stop <= results[0]["trials"]] or [results[0]["trials"]]
    rows = []
    for method in (name for name in _by(results, "method") if name not in PEERS):
        means = (geometric_mean(np.clip(_ratios(results, method, n), 0.1, 10)) for n in stops)
        worst = max(_ratios(results, method, stops[-1]))
        rows.append([method, *(f"{mean:.2f}" for mean in means), f"{worst:.2f}"])
    return table(["Method", *(f"Score at {stop}" for stop in stops), "Worst ratio"], rows)


def pairs(results: list[Result]) -> str:
    rows = [
        [name, _spread([run["f1"] for run in runs]), _spread(_bests(runs))]
        for name, runs in _by(results, "problem").items()
    ]
    return table(["Problem", "F1 of the pairs", "Regret"], rows)


def found(results: list[Result]) -> str:
    rows = [
        [name, f"{sum(best < -0.5 for best in _bests(runs))} of {len(runs)}"]
        for name, runs in _by(results, "problem").items()
    ]
    return table(["Problem", "Runs that found the gain"], rows)


def effects(results: list[Result]) -> str:
    """What dropping each ingredient multiplies the regret by, with a range of two standard errors.

    Log regret is regressed on the problem and on what was dropped. Regret counts from the least
    value of any run, and is raised by a quarter of its median, so that no solved run dominates.
    """
    problems, logs, design = _by(results, "problem"), [], []
    for name, runs in problems.items():
        regret = np.array(_bests(runs)) - min(_bests(runs))
        logs += np.log(regret + (np.median(regret) or 1) / 4).tolist()
        for lacking in (dropped(name, run["seed"]) for run in runs):
            design.append([*(i in lacking for i in INGREDIENTS), *(p == name for p in problems)])
    X = np.array(design, dtype=float)
    inverse = np.linalg.pinv(X.T @ X)
    fit = inverse @ X.T @ logs
    variance = np.sum(np.square(logs - X @ fit)) / max(len(X) - X.shape[1], 1)
    bounds = np.exp(fit + np.outer([0, -2, 2], np.sqrt(variance * inverse.diagonal()))).T
    rows = [
        [n, "{:.2f} ({:.2f} to {:.2f})".format(*b)]
        for n, b in zip(INGREDIENTS, bounds, strict=False)
    ]
    return table(["Without", "Regret, as a factor"], rows)
