"""Whether what addbo says of its own uncertainty holds."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import Figures
from orchestrator import Choice, Float, Int, Study
from orchestrator.analysis.insight import Insight


def _masked(seed: int) -> tuple[dict[str, Any], Callable[[dict[str, Any]], float]]:
    """An option scales a distance, so that it does nothing where that distance is 0."""
    rng = np.random.default_rng(seed)
    space: dict[str, Any] = {f"x{i}": Float(0, 1) for i in range(8)}
    space |= {f"n{i}": Int(1, 64) for i in range(2)} | {
        "a": Choice(["p", "q"]),
        "b": Choice(["p", "q", "r"]),
    }
    centres, counts = rng.uniform(0.1, 0.9, 8), rng.integers(5, 60, 2)
    weights, factors = rng.uniform(1, 8, 8) * (np.arange(8) < 5), rng.uniform(0.1, 1.5, (2, 3))

    def function(p: dict[str, Any]) -> float:
        x = np.array([p[f"x{i}"] for i in range(8)]) - centres
        scales = [factors[i, "pqr".index(p[name])] for i, name in enumerate("ab")]
        return float(
            weights @ x**2 + 6 * (x[0] - x[1]) ** 2 + scales @ np.abs([p["n0"], p["n1"]] - counts)
        )

    return space, function


def bands() -> Figures:
    """Ten functions of 12 parameters, after 60 and 150 trials with noise of 0.1."""
    covered: dict[int, list[float]] = {60: [], 150: []}
    masked: dict[int, list[float]] = {60: [], 150: []}
    for seed in range(10):
        (space, function), rng = _masked(seed), np.random.default_rng(seed)
        study = Study(space, seed=seed)
        for trials in covered:
            study.optimize(lambda p, f=function, rng=rng: f(p) + rng.normal(0, 0.1), trials)
            insight = Insight.each(study._engine.snapshot())["value"]
            best = study._engine.snapshot().space.decode(insight.best)
            for name in space:
                (values,), (low, _, high) = insight.effect([name])
                moved = np.array([value != best[name] for value in values])
                truth = np.array([function(best | {name: value}) for value in values])
                covered[trials].append(np.mean(((low <= truth) & (truth <= high))[moved]))
                if name in "ab":
                    masked[trials].append(covered[trials][-1])
    for trials, shares in covered.items():
        yield (
            f"Share of true effects within their bands, after {trials} trials",
            float(np.mean(shares)),
        )
        yield "  of the options that scale a distance", float(np.mean(masked[trials]))


def confirm() -> Figures:
    """100 seeds of 15 random trials, whose noise is as large as the parameter's effect."""
    covered = claimed = 0
    logging.getLogger("addbo").setLevel(logging.ERROR)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        for slope in (1, 0):
            study = Study({"x": Float(0, 1, default=1)}, optimizer="random", seed=seed)

            def function(p: dict[str, Any], slope: int = slope, rng: Any = rng) -> float:
                return slope * p["x"] + rng.normal()

            study.optimize(function, 15)
            found = study.confirm(function)
            covered += slope and found.low <= 1 - found.params["x"] <= found.high
            claimed += not slope and found.low > 0
    yield "Seeds of 100 in which the interval covers the gain", covered
    yield "Seeds of 100 that claim a gain where nothing matters", claimed


MEASUREMENTS = (bands, confirm)
