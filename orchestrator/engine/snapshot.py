"""A study at one moment."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.engine.checks.results import CheckResults, Checks
from orchestrator.engine.completing import is_completing
from orchestrator.engine.costs import Costs
from orchestrator.engine.ranking import Ranking
from orchestrator.engine.rechecks import Rechecks
from orchestrator.engine.spelling import Spelling
from orchestrator.engine.teachers import Teacher
from orchestrator.optimizers.history import History
from orchestrator.optimizers.lessons import Lesson
from orchestrator.optimizers.protocol import Request
from orchestrator.optimizers.suggest import State, request_for
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.versions import Versions
from orchestrator.problem.workloads import Workloads
from orchestrator.space.space import Space
from orchestrator.stopping.curves import Curves
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.metadata import Identity, Metadata
from orchestrator.storage.store import Change, Epoch
from orchestrator.trial import Trial


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot:
    """No later trial changes it. Snapshots share their trials, so taking one is cheap."""

    history: History
    folder: Path | None  # None for a study in memory
    identity: Identity
    metadata: Metadata
    costs: Costs  # what the study's cost is, and what each trial cost
    changes: Sequence[Change]
    epoch: Epoch
    revision: int  # of the latest write to a trial
    partition: Callable[[int], list[list[str]]]  # gives the groups of a trial's `partition_id`
    teachers: Sequence[Teacher]
    _lessons: Callable[[Sequence[Teacher]], Sequence[Lesson]]  # reads the stored ones
    _state: State | None
    _checks: CheckResults
    _rechecks: Rechecks

    @property
    def problem(self) -> Problem:
        return self.identity.problem

    @property
    def space(self) -> Space:
        return self.problem.space

    @property
    def goal(self) -> Goal:
        return self.problem.goal

    @property
    def workloads(self) -> Workloads | None:
        return self.problem.workloads

    @property
    def trials(self) -> Sequence[Trial]:
        """By id."""
        return self.history.trials

    @property
    def versions(self) -> Versions:
        """Of the objective."""
        return self.history.versions

    @property
    def curves(self) -> Curves:
        return self.history.curves

    @property
    def baseline(self) -> Trial | None:
        """The trial that `default` in an outcome constraint refers to."""
        return self.history.baseline

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling.of(self.metadata)

    @cached_property
    def stopping(self) -> EarlyStopping | None:
        return EarlyStopping.of(self.metadata.early_stopping)

    @cached_property
    def state(self) -> State:
        """The optimiser's. If other results counted when it was made, only its groups are left."""
        if self._state is None:
            return State([list(self.space.names)])
        is_stale = self._state.ignored != self.history.ignored
        return State(self._state.partition) if is_stale else self._state

    @cached_property
    def checks(self) -> Checks:
        return self._checks.of(self.history, self.metadata.checks)

    @cached_property
    def wants_recheck(self) -> bool:
        """Whether earlier or imported results have reruns to come, or under way.

        The completion of a leader that lacks a workload is such a rerun too.
        """
        if is_completing(self.history, self.metadata.to_complete):
            return True
        return self._rechecks.due(self.history, self.metadata.forgiven) is not None

    @cached_property
    def ranking(self) -> Ranking:
        refuted, flukes = set(), {}
        for confirmation in self.checks.confirmations():
            trial = self.trials[confirmation.trial]
            if confirmation.refuted:
                refuted |= {trial.params_json, self.problem.filled(trial).params_json}
            elif confirmation.was_lucky:
                gains = confirmation.objectives
                flukes[trial.id] = {name: found.value for name, found in gains.items()}
        return Ranking(self.history, refuted, flukes)

    @property
    def moment(self) -> str:
        """A digest that changes with everything that an answer depends on."""
        everything = self.metadata.id, self.revision, self.epoch
        return hashlib.sha256(repr(everything).encode()).hexdigest()

    def request(self) -> Request:
        """What the optimiser would be given, with the lessons that have been learned so far."""
        request = request_for(self.history, self.state, self.identity.seed, self.metadata.forgiven)
        return replace(request, lessons=self._lessons(self.teachers))

    def finished(self, counting: Iterable[int] = ()) -> int:
        """How many trials of the search have ended, or are among those ids."""
        others = self.history.pending.difference(counting) | self.history.checks
        return len(self.trials) - len(others)

    def steps(self) -> float:
        """The last step that each trial of the search has reported, summed."""
        searched = self.curves.by_trial.keys() - self.history.checks
        return sum(self.curves.of(trial_id).last_step for trial_id in sorted(searched))

    def complete(self, trial: Trial) -> Trial:
        """A copy for the user, with its curve and its folder."""
        folder = self.folder and self.folder / "trials" / str(trial.id)
        curves = self.curves.of(trial.id).as_dict()
        return replace(
            trial.copy(),
            curve=dict(curves.get(self.goal.objectives[0].name, {})),
            curves=curves,
            dir=folder if folder and folder.exists() else None,
        )
