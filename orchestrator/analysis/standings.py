"""Compares a sweep's settings over their seeds."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from orchestrator.analysis import wording
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.sweeps import final_row, sweep_progress
from orchestrator.storage.sweep import Sweep

_LEVEL = 0.05  # two-sided, since the winner is named afterwards. It takes four seeds of each
_ROUNDING = 1e-9  # an exact p-value can equal the level


class Measure(StrEnum):
    """What settings are ranked by. Each is a key in the rows of `Progress`."""

    HYPERVOLUME = "hypervolume"
    SIMPLE_REGRET = "simple_regret"
    BEST_VALUE = "best_value"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True)
class Contest:
    """The studies of one problem, by setting. A setting has a study for each seed."""

    settings: dict[str, list[Progress]]

    @property
    def first(self) -> Progress:
        """Any one study tells what the problem is."""
        return next(iter(self.settings.values()))[0]

    @property
    def problem(self) -> str:
        snapshot = self.first.snapshot
        task = (snapshot.metadata.config or {}).get("task", {})
        class_name = task.get("_target_", "").rpartition(".")[2]
        command = " ".join(map(str, task.get("command") or []))
        name = class_name or task.get("function") or command or "a task"
        return f"{name:.80}, with {wording.size(snapshot)}: {snapshot.goal}"

    @property
    def measure(self) -> Measure:
        if self.first.goal.several:
            return Measure.HYPERVOLUME
        if self.first.snapshot.metadata.optimum is None:
            return Measure.BEST_VALUE
        return Measure.SIMPLE_REGRET

    def losses(self, setting: str) -> list[float]:
        """Gives one for each seed. A study with no feasible result is the worst."""
        rows = [final_row(progress) for progress in self.settings[setting]]
        measure = self.measure
        return [self._loss(row[measure]) if measure in row else math.inf for row in rows]

    def _loss(self, value: float) -> float:
        if self.measure is Measure.HYPERVOLUME:
            return -value
        if self.measure is Measure.SIMPLE_REGRET:
            return value
        return self.first.goal.objectives[0].loss(value)

    def ranking(self) -> list[str]:
        """Lists the settings by their medians, the best first."""
        return sorted(self.settings, key=self._median)

    def _median(self, setting: str) -> float:
        return float(np.median(self.losses(setting)))

    def verdict(self) -> list[str]:
        """In sentences, without their full stops."""
        winner, *others = self.ranking()
        if not others:
            return [f"There is only one setting for it: {winner}"]
        runner_up = others[0]
        median = self._median(winner)
        if median == math.inf:
            return ["No setting has a result in most of its seeds"]
        if median == self._median(runner_up):
            return [f"{winner} and {runner_up} are level, by the median {self.measure.words}"]

        sentences = [
            f"{winner} wins, by the median {self.measure.words}",
            self._support(winner, runner_up),
        ]
        studies = self.settings[winner] + self.settings[runner_up]
        if len({len(progress.rows) for progress in studies}) > 1:
            sentences.append("Their numbers of trials differ")
        return sentences

    def _support(self, winner: str, runner_up: str) -> str:
        from scipy.stats import mannwhitneyu  # it is slow to import

        ours = self.losses(winner)
        theirs = self.losses(runner_up)
        p_value = mannwhitneyu(ours, theirs, method="exact").pvalue
        wins = int(np.less.outer(ours, theirs).sum())
        if p_value <= _LEVEL + _ROUNDING:
            judgement = "The seeds support that"
        else:
            judgement = "The seeds are too few or too spread to be sure"
        return (
            f"{judgement}: its studies beat those of the next, {runner_up}, in {wins} of "
            f"{len(ours) * len(theirs)} pairs (Mann-Whitney, p = {p_value:.2g})"
        )


def contests(sweep: Sweep) -> list[Contest]:
    """Gives a contest for each problem in the sweep, since settings compare only on the same."""
    labels = sweep.labels()
    by_problem: dict[str, dict[str, list[Progress]]] = defaultdict(lambda: defaultdict(list))
    for study, progress in sweep_progress(sweep).items():
        if not progress.rows:
            continue
        problem = progress.snapshot.identity.spec() | {"optimizer": None, "seed": None}
        swept = [f"{key}={value}" for key, value in labels[study].items() if key != "seed"]
        setting = " ".join(swept) or "all"
        by_problem[json.dumps(problem)][setting].append(progress)
    return [Contest(dict(settings)) for settings in by_problem.values()]
