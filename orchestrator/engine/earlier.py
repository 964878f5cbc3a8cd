"""A study's outdated trials as related studies: its earlier versions, and refuted warm starts."""

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from orchestrator.engine.subsets import with_forecasts
from orchestrator.optimizers.history import History
from orchestrator.problem import Problem
from orchestrator.problem.related import RelatedStudy
from orchestrator.problem.versions import Version
from orchestrator.space.space import Params
from orchestrator.storage.related_rows import Outline
from orchestrator.trial import Status, Trial

_LATEST = 3  # families that teach
_ENOUGH = 8  # settings with a result: more than the reruns that follow an edit


@dataclass(frozen=True)
class Family:
    """Versions that agree with each other, and have not proved to agree with today's."""

    problem: Problem
    versions: list[Version]
    outdated: list[Trial]  # by id

    @property
    def is_imported(self) -> bool:
        return all(version.source for version in self.versions)

    @property
    def name(self) -> str:
        """Versions may share a label, or have none. Their first trials tell them apart."""
        start = f"(from trial {self.outdated[0].id})"
        if self.is_imported:
            return f"warm start {self.versions[0].source} {start}"
        labels = [version.label for version in self.versions if version.label]
        return " ".join(["earlier version", *labels[-1:], start])

    @cached_property
    def _results(self) -> list[Trial]:
        if self.problem.workloads:
            return with_forecasts(self.problem, self.outdated)
        return [trial for trial in self.outdated if trial.status == Status.DONE and not trial.check]

    @cached_property
    def _failures(self) -> list[Trial]:
        """An edit may have been made to mend the failures, so only a warm start's teach."""
        if not self.is_imported:
            return []
        return [trial for trial in self.outdated if trial.status == Status.FAILED]

    @property
    def has_enough(self) -> bool:
        return len({trial.params_json for trial in self._results}) >= _ENOUGH

    @cached_property
    def _axes(self) -> dict[str, None]:
        """A parameter that came after all its trials is left out: they say nothing about it."""
        spaces = [*self.problem.earlier, self.problem.space]
        used = sorted({trial.space_version for trial in self._results})
        return dict.fromkeys(axis for number in used for axis in spaces[number].names)

    def outline(self) -> Outline:
        ids = [trial.id for trial in self._results + self._failures]  # such trials never change
        return Outline(
            name=self.name,
            digest=hashlib.sha256(ascii([self.name, ids]).encode()).hexdigest(),
            results=len(self._results),
            failures=len(self._failures),
            axes=list(self._axes),
        )

    def as_related(self) -> RelatedStudy:
        trials = self._results + self._failures
        outcomes = self.problem.goal.outcomes
        return RelatedStudy(
            name=self.name,
            params=list(map(self._params_of, trials)),
            results=list(map(self._result_of, trials)),
            directions={name: outcome.direction for name, outcome in outcomes.items()},
        )

    def _params_of(self, trial: Trial) -> Params:
        values = trial.flat | self.problem.view(trial)
        return {axis: value for axis, value in values.items() if axis in self._axes}

    def _result_of(self, trial: Trial) -> dict[str, float] | None:
        """It may lack a metric that has been given a limit since."""
        if trial.status == Status.FAILED:
            return None
        values = self.problem.goal.values(trial)
        return {name: value for name, value in values.items() if math.isfinite(value)}


def teaching_families(history: History) -> list[Family]:
    """The latest few with enough results, the oldest first."""
    by_family: dict[int, list[Trial]] = defaultdict(list)
    for trial_id in sorted(history.outdated):
        trial = history.trials[trial_id]
        by_family[history.versions.of(trial).family].append(trial)

    families = []
    for number, trials in sorted(by_family.items(), key=lambda entry: entry[1][-1].id):
        versions = [version for version in history.versions.every if version.family == number]
        families.append(Family(history.problem, versions, trials))
    return [family for family in families if family.has_enough][-_LATEST:]
