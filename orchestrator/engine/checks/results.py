"""Where each `confirm` and `simplify` of a study stands."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.engine.checks.bench import Bench, Wanted
from orchestrator.engine.checks.check import Check, Kind
from orchestrator.engine.checks.confirm import Confirmation, confirm
from orchestrator.engine.checks.simplify import Simplification, simplify
from orchestrator.optimizers.history import History
from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Status

Result = Confirmation | Simplification


@dataclass(frozen=True)
class Standing:
    result: Result | None = None  # None until the check has ended
    wanted: Sequence[Params] = ()  # the trials that can start now


class CheckResults:
    """Remembers the checks that have ended, since replaying one takes a while."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._ended: dict[tuple[str, int], Standing] = {}

    def of(self, history: History, stored: Sequence[dict[str, Any]]) -> "Checks":
        return Checks([Check.from_stored(fields) for fields in stored], history, self)

    def standing(self, history: History, check: Check) -> Standing:
        of_checks = (history.trials[row] for row in sorted(history.checks))
        trials = [trial for trial in of_checks if trial.check == check.name]
        is_settled = all(trial.iteration is not None for trial in trials)
        key = check.name, len(trials)
        if is_settled and key in self._ended:
            return self._ended[key]
        replay = confirm if check.kind is Kind.CONFIRM else simplify
        try:
            standing = Standing(result=replay(Bench(self._problem, trials), check))
        except Wanted as wanted:
            return Standing(wanted=wanted.params)
        if is_settled:
            self._ended[key] = standing
        return standing


@dataclass(frozen=True)
class Checks:
    """Those of one snapshot."""

    every: Sequence[Check]  # in the order in which they began
    _history: History
    _results: CheckResults

    def result(self, check: Check) -> Result | None:
        """None until it has ended."""
        return self._results.standing(self._history, check).result

    def wanted(self, check: Check) -> Sequence[Params]:
        """The trials that it can start now."""
        return self._results.standing(self._history, check).wanted

    def applies(self, check: Check) -> bool:
        """Whether it is of today's space and objective."""
        is_same_space = check.version == len(self._history.problem.earlier)
        return is_same_space and self._history.versions.agrees(check.objective_version)

    def open(self) -> Check | None:
        """The latest one, unless it has ended."""
        if not self.every:
            return None
        last = self.every[-1]
        return last if self.applies(last) and self.result(last) is None else None

    def confirmations(self) -> list[Confirmation]:
        """Those that hold for today's objective. They outlast a change of the space."""
        found = []
        for check in self.every:
            is_todays = self._history.versions.agrees(check.objective_version)
            result = self.result(check) if check.kind is Kind.CONFIRM and is_todays else None
            if isinstance(result, Confirmation) and not self._is_mended(check, result):
                found.append(result)
        return found

    def _is_mended(self, check: Check, result: Confirmation) -> bool:
        """Whether a winner that always failed has only worked since an edit."""
        today = self._history.versions.current.number
        if not result.always_failed or check.objective_version == today:
            return False
        trials = self._history.at(json.dumps(check.winner))
        statuses = {trial.status for trial in trials if trial.objective_version == today}
        return statuses == {Status.DONE}
