"""What a study searches, and what counts as better."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property

from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.problem.workloads import Workloads
from orchestrator.space.parameters import count, same
from orchestrator.space.searchable import check_searchable
from orchestrator.space.space import Params, Space
from orchestrator.trial import Owner, Trial


@dataclass(frozen=True)
class Problem:
    """A space and a goal. It also says what a trial from before an edit of the space means now."""

    space: Space  # with the constraints between its parameters
    goal: Goal = field(default_factory=Goal)
    earlier: tuple[Space, ...] = ()  # the space's past versions, by number

    def check(self) -> None:
        """Refuses a problem that no study could solve."""
        check_searchable(self.space)
        lows, highs = self.goal.bounds(None)
        for name, low, high in zip(self.goal.outcomes, lows, highs, strict=True):
            if low > high:
                raise UserError(f"no value of {name} meets all its outcome constraints")
        if self.goal.relative and not self.space.defaults:
            limit = "an outcome constraint" if self.goal.measured.relative else "`each`"
            raise UserError(f"{limit} uses `default`, but no parameter has a default")

    @property
    def workloads(self) -> Workloads | None:
        return self.goal.workloads

    @property
    def _spaces(self) -> tuple[Space, ...]:
        """Every version by its number, so today's is the last."""
        return (*self.earlier, self.space)

    def _is_of_today(self, trial: Trial) -> bool:
        return trial.space_version == len(self.earlier)

    @cached_property
    def baseline(self) -> Params:
        """What `default` in an outcome constraint refers to. The centre fills any gaps."""
        return self.space.with_defaults(self.space.centre)

    @cached_property
    def _baselines(self) -> list[str]:
        """The baseline of each version, as a trial's `params_json`."""
        return [json.dumps(space.with_defaults(space.centre)) for space in self._spaces]

    def is_baseline(self, trial: Trial) -> bool:
        """Whether the trial measures what `default` refers to.

        The baseline from before an edit still does, unless a default has moved away from it.
        """
        if not self.goal.relative:
            return False
        if trial.params_json == self._baselines[-1]:
            return True
        if trial.params_json != self._baselines[trial.space_version]:
            return False
        defaults = self.space.defaults
        values = self.view(trial)
        return all(same(value, defaults.get(axis, value)) for axis, value in values.items())

    def view(self, trial: Trial) -> Params:
        """The trial's values by today's axes. One that was added since has its first default."""
        flat = trial.flat
        if self._is_of_today(trial):
            return flat
        original, *later_spaces = self._spaces[trial.space_version :]
        for later in later_spaces:
            defaults = later.defaults.items()
            added = {axis: value for axis, value in defaults if axis not in original.axes}
            flat = added | flat
        return {axis: value for axis, value in flat.items() if axis in self.space.axes}

    def filled(self, trial: Trial) -> Trial:
        """The trial with the parameters that were added since, for today's function to take."""
        if self._is_of_today(trial):
            return trial
        flat = self.view(trial)
        try:
            today = self.space.validate(flat)
        except UserError:  # it lies outside today's space
            existing = {axis: value for axis, value in flat.items() if self._exists(axis, flat)}
            today = self.space.nest(existing)
        params = json.loads(trial.params_json) | today
        return replace(trial, params_json=json.dumps(params))

    def _exists(self, axis: str, flat: Params) -> bool:
        """Whether the axis's `when` holds for those values, and that of each of its parents."""
        for parent, values in (self.space.axes[axis].when or {}).items():
            if parent not in flat or flat[parent] not in values or not self._exists(parent, flat):
                return False
        return True

    @cached_property
    def _has_fixed_parameter(self) -> bool:
        return any(count(parameter) == 1 for parameter in self.space.parameters.values())

    def outside(self, trial: Trial) -> list[str]:
        """The reasons why the trial could not be suggested today. There are none if it could."""
        # A warm start may bring other values for a parameter that has only one here.
        may_differ = trial.owner == Owner.ADD and self._has_fixed_parameter
        if self._is_of_today(trial) and not may_differ:
            return []
        reasons = self.space.misfits(self.view(trial))
        defaults_then = self._spaces[trial.space_version].defaults
        for axis, value in trial.flat.items():
            if axis not in self.space.axes and defaults_then.get(axis) != value:
                reasons.append(f"{axis} was removed")
        return reasons
