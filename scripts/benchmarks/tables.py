"""Results as Markdown tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean, median
from typing import Any

import numpy as np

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
        medians = {name: median(_bests(own, trials)) for name, own in _by(runs, "method").items()}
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


def relative(results: list[Result]) -> str:
    """Each method's median regret over `auto`'s."""
    medians = {
        method: {name: median(_bests(own)) for name, own in _by(runs, "problem").items()}
        for method, runs in _by(results, "method").items()
    }
    whole = medians.pop("auto")
    rows = [[m, *(f"{own[n] / whole[n]:.2g}" for n in whole)] for m, own in medians.items()]
    return table(["Method", *whole], rows)
