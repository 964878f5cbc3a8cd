"""What beliefs gain and cost, and the CPU time that related studies take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from benchmarks import problems
from benchmarks.mixed import MIXED, Mixed
from benchmarks.settings import SETTINGS
from benchmarks.timing import Figures, timed
from orchestrator import Choice, Float, Study
from orchestrator.space.parameters import Parameter
from orchestrator.space.space import Space

_BELIEVED = 5  # parameters
_WIDTH = 0.2  # of a likely range, as a share of the whole
_SEEDS = 6


@dataclass(frozen=True)
class Surveyed:
    """A problem, with what a long search has found out about it."""

    problem: Mixed
    best: np.ndarray  # in the unit cube
    least: float
    weightiest: list[str]  # the parameters that cost most when they leave their best values

    @classmethod
    def of(cls, problem: Mixed) -> "Surveyed":
        space, rng = Space(problem.space), np.random.default_rng(0)

        def value(point: np.ndarray) -> float:
            result = problem.function(space.decode(point))
            return np.nan if result is None else result

        best = _long_search(value, space, rng)
        least = value(best)
        costs = {}
        for name in space.decode(best):
            points = np.tile(best, (8, 1))
            points[:, space.columns[name]] = rng.random(points[:, space.columns[name]].shape)
            costs[name] = np.nan_to_num([value(point) - least for point in points]).mean()
        return cls(
            problem,
            best,
            least,
            sorted(costs, key=lambda name: costs[name], reverse=True)[:_BELIEVED],
        )

    def believing(self, *, rightly: bool, seed: int) -> dict[str, Parameter]:
        """The space, with a belief on each of the weightiest parameters."""
        space, rng = Space(self.problem.space), np.random.default_rng(seed)
        parameters = dict(self.problem.space)
        best_values = space.decode(self.best)
        for name in self.weightiest:
            parameter = parameters[name]
            likely: list[Any]
            if isinstance(parameter, Choice):
                others = [option for option in parameter.options if option != best_values[name]]
                likely = [best_values[name] if rightly else others[rng.integers(len(others))]]
            else:
                likely = self._range(space, name, rng, rightly=rightly)
            parameters[name] = replace(parameter, likely=likely)
        return parameters

    def _range(
        self, space: Space, name: str, rng: np.random.Generator, *, rightly: bool
    ) -> list[Any]:
        """A right one holds the best value anywhere. A wrong one is at least its width from it."""
        column = space.columns[name].start
        if rightly:
            start = np.clip(self.best[column] - _WIDTH * rng.random(), 0, 1 - _WIDTH)
        else:
            starts = np.linspace(0, 1 - _WIDTH, 41)
            start = rng.choice(starts[abs(starts + _WIDTH / 2 - self.best[column]) > 1.5 * _WIDTH])
        ends = np.tile(self.best, (2, 1))
        ends[:, column] = start, start + _WIDTH
        return [space.decode(end)[name] for end in ends]


def _long_search(
    value: Callable[[np.ndarray], float], space: Space, rng: np.random.Generator
) -> np.ndarray:
    """The best point of 4,000 trials of a population search."""
    domain = space.domain
    points = np.vstack([domain.resting, rng.random((199, domain.dim))])
    values = np.array([value(point) for point in points])
    for _ in range(76):
        kept = np.argsort(values)[:10]
        first, second = points[rng.choice(kept, (2, 50))]
        children = np.where(rng.random(first.shape) < 0.5, first, second)
        steps = rng.choice([0.05, 0.2, 1], first.shape) * rng.normal(size=first.shape)
        children = (children + steps * (rng.random(first.shape) < 2 / domain.dim)).clip(0, 1)
        points = np.vstack([points[kept], children])
        values = np.concatenate([values[kept], [value(child) for child in children]])
    return domain.snap(points[[np.nanargmin(values)]])[0]


def _log_regret(surveyed: Surveyed, space: dict[str, Parameter], seed: int, trials: int) -> float:
    """A floor, at 0.5% of the best value or of the way to it, lets small gains count less."""
    study = Study(space, seed=seed)
    study.optimize(surveyed.problem.function, trials)
    values = [trial.value for trial in study.trials if trial.value is not None]
    floor = 0.005 * max(abs(surveyed.least), np.median(values[:5]) - surveyed.least)
    return float(np.log(max(min(values) - surveyed.least, 0) + floor))


def _ratio(label: str, gaps: list[float]) -> Figures:
    logs = np.array(gaps)
    yield label, np.exp(logs.mean())
    yield "  the factor of two standard errors", np.exp(2 * logs.std(ddof=1) / len(logs) ** 0.5)


def beliefs() -> Figures:
    makers = [MIXED["settings-20"], MIXED["switched-24"], *SETTINGS.values()]
    right: list[float] = []
    wrong: list[float] = []
    for make, seed in product(makers, range(_SEEDS)):
        surveyed = Surveyed.of(make(seed))
        for gaps, trials in [(right, 25), (wrong, 100)]:
            space = surveyed.believing(rightly=gaps is right, seed=seed)
            without = _log_regret(surveyed, surveyed.problem.space, seed, trials)
            gaps.append(_log_regret(surveyed, space, seed, trials) - without)
    yield from _ratio("Regret at 25 trials with five right beliefs, over none", right)
    yield from _ratio("Regret at 100 trials with five wrong beliefs, over none", wrong)


def sources() -> Figures:
    """Twenty sources of 500 trials and 100 parameters, each a noisy copy of today's objective."""
    space, rng = {"x": Float(0, 1, size=100)}, np.random.default_rng(0)
    function = problems.placed(problems.valley, 100, 4, 0).function
    related = [Study(space) for _ in range(20)]
    for source in related:
        for x in rng.random((500, 100)):
            source.add({"x": x}, function(x) * rng.lognormal(0, 0.1))

    def seconds(study: Study, trials: int) -> float:
        return timed(lambda: study.optimize(lambda params: function(params["x"]), trials))

    seconds(Study(space, related=related[0]), 12)  # which loads everything
    cold, taught = Study(space), Study(space, related=related)
    yield "CPU seconds to learn from one source of 500 trials", seconds(taught, 1) / 20
    for study in (cold, taught):
        seconds(study, 30)  # past the start-up design, whose trials cost next to nothing
    ratio = seconds(taught, 100) / seconds(cold, 100)
    yield "CPU time of trials 31 to 100 with 20 such sources, over none", ratio


MEASUREMENTS = beliefs, sources
