"""What a study searches, and what counts as better."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import count, same
from orchestrator.space.searchable import check_searchable
from orchestrator.space.space import Params, Space
from orchestrator.trial import Owner, Trial


def _baseline(space: Space) -> Params:
    return space.with_defaults(np.full(space.domain.dim, 0.5))


@dataclass(frozen=True)
class Problem:
    space: Space  # with the constraints between its parameters
    goal: Goal = field(default_factory=Goal)
    earlier: tuple[Space, ...] = ()  # the space's past versions, by number

    def check(self) -> None:
        check_searchable(self.space)
        low, high = self.goal.bounds(None)
        for name in np.array(list(self.goal.outcomes))[low > high]:
            raise UserError(f"no value of {name} meets all its outcome constraints")
        if self.goal.relative and not self.space.defaults:
            raise UserError("an outcome constraint uses `default`, but no parameter has a default")

    @cached_property
    def baseline(self) -> Params:
        """What `default` in an outcome constraint refers to. The centre fills any gaps."""
        return _baseline(self.space)

    @cached_property
    def _baselines(self) -> list[str]:
        return [json.dumps(_baseline(space)) for space in (*self.earlier, self.space)]

    def is_baseline(self, trial: Trial) -> bool:
        """One from before an edit still is, unless a default has moved away from it."""
        if not self.goal.relative or trial.params_json not in self._baselines:
            return False
        if trial.params_json == self._baselines[-1]:
            return True
        values, defaults = self.view(trial), self.space.defaults
        return trial.params_json == self._baselines[trial.space_version] and all(
            same(value, defaults.get(axis, value)) for axis, value in values.items()
        )

    @cached_property
    def _fixes(self) -> bool:
        """Whether a parameter has one value. A warm start's trials may have had others."""
        return any(count(parameter) == 1 for parameter in self.space.parameters.values())

    def view(self, trial: Trial) -> Params:
        """Its values by today's axes. One that was added later had the first default it got."""
        flat, versions = trial.flat, [*self.earlier, self.space][trial.space_version :]
        for later in versions[1:]:
            flat = {a: v for a, v in later.defaults.items() if a not in versions[0].axes} | flat
        return {a: v for a, v in flat.items() if a in self.space.axes} if versions[1:] else flat

    def filled(self, trial: Trial) -> Trial:
        """With the parameters that were added since, so that today's function can take it."""
        if trial.space_version == len(self.earlier):
            return trial
        view, own = self.view(trial), json.loads(trial.params_json)
        try:
            params = own | self.space.validate(view)
        except UserError:  # it lies outside
            present = {axis: view[axis] for axis in view if self._exists(axis, view)}
            params = own | self.space.nest(present)
        return replace(trial, params_json=json.dumps(params))

    def _exists(self, axis: str, view: Params) -> bool:
        return all(
            parent in view and view[parent] in values and self._exists(parent, view)
            for parent, values in (self.space.axes[axis].when or {}).items()
        )

    def outside(self, trial: Trial) -> list[str]:
        """Why the trial could not be suggested today, if it could not."""
        if trial.space_version == len(self.earlier) and not (
            trial.owner == Owner.ADD and self._fixes
        ):
            return []
        then = [*self.earlier, self.space][trial.space_version].defaults
        gone = [a for a, v in trial.flat.items() if a not in self.space.axes and then.get(a) != v]
        return self.space.misfits(self.view(trial)) + [f"{axis} was removed" for axis in gone]
