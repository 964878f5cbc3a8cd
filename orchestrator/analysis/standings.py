"""Compares a sweep's settings over their seeds."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from orchestrator.analysis.progress import Progress, sweep_progress
from orchestrator.analysis.sweeps import final_row
from orchestrator.storage.sweep import Sweep

_LEVEL = 0.05  # two-sided, since the winner is named afterwards. It takes four seeds of each


@dataclass(frozen=True)
class Contest:
    """The studies of one problem, by setting."""

    settings: dict[str, list[Progress]]

    @property
    def first(self) -> Progress:
        return next(iter(self.settings.values()))[0]

    @property
    def problem(self) -> str:
        snapshot, size = self.first.snapshot, len(self.first.snapshot.space.names)
        task = (snapshot.metadata.config or {}).get("task", {})
        name = (
            task.get("_target_", "").rpartition(".")[2]
            or task.get("function")
            or " ".join(map(str, task.get("command") or ["a task"]))
        )
        return f"{name:.80}, with {size} parameter{'s' * (size > 1)}: {snapshot.goal}"

    @property
    def measure(self) -> str:
        """The key in a study's rows by which they are ranked."""
        known = self.first.snapshot.metadata.optimum is not None
        return (
            "hypervolume" if self.first.goal.several else "simple_regret" if known else "best_value"
        )

    def losses(self, setting: str) -> list[float]:
        """One for each seed. A study with no feasible result is the worst."""
        sign = {"hypervolume": -1, "simple_regret": 1}.get(
            self.measure, self.first.goal.objectives[0].loss(1.0)
        )
        rows = map(final_row, self.settings[setting])
        return [sign * row.get(self.measure, sign * math.inf) for row in rows]

    def ranking(self) -> list[str]:
        return sorted(self.settings, key=lambda setting: float(np.median(self.losses(setting))))

    def verdict(self) -> str:
        from scipy.stats import mannwhitneyu

        winner, *others = self.ranking()
        ours, what = self.losses(winner), self.measure.replace("_", " ")
        if not others or np.median(ours) == math.inf:
            return (
                f"There is only one setting for it: {winner}"
                if not others
                else "No setting has a result in most of its seeds"
            )
        theirs = self.losses(others[0])
        if np.median(ours) == np.median(theirs):
            return f"{winner} and {others[0]} are level, by the median {what}"
        chance = mannwhitneyu(ours, theirs, method="exact").pvalue
        wins = int(np.less.outer(ours, theirs).sum())
        support = (
            "The seeds support that"
            if chance <= _LEVEL + 1e-9
            else "The seeds are too few or too spread to be sure"
        )
        counts = {len(own.rows) for name in (winner, others[0]) for own in self.settings[name]}
        return (
            f"{winner} wins, by the median {what}. {support}: its studies beat those of the next, "
            f"{others[0]}, in {wins} of {len(ours) * len(theirs)} pairs (Mann-Whitney, "
            f"p = {chance:.2g})" + ". Their numbers of trials differ" * (len(counts) > 1)
        )


def contests(sweep: Sweep) -> list[Contest]:
    """Settings compare only on the same problem."""
    labels = sweep.labels()
    found: dict[str, dict[str, list[Progress]]] = defaultdict(lambda: defaultdict(list))
    for study, progress in sweep_progress(sweep).items():
        spec = progress.snapshot.identity.spec() | {"optimizer": None, "seed": None}
        name = " ".join(f"{key}={value}" for key, value in labels[study].items() if key != "seed")
        if progress.rows:
            found[json.dumps(spec)][name or "all"].append(progress)
    return [Contest(dict(settings)) for settings in found.values()]
