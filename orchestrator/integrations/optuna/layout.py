"""The space that a define-by-run program has shown so far.

A parameter is one axis, or one for each branch that gives it another range. Where its range keeps
moving for any other reason, the axis is its position in the range, from 0 to 1.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from orchestrator.integrations.optuna.beliefs import believing, misfit_of
from orchestrator.integrations.optuna.plans import Plan
from orchestrator.integrations.optuna.ranges import (
    Distribution,
    Distributions,
    as_parameter,
    position_of,
)
from orchestrator.space.parameters import Float, Parameter, count, level
from orchestrator.space.space import Params, Space

_RECENT = 10  # trials of a branch, which show what the program asks for today
_MAX_BRANCHES = 100  # values of a parameter on which others depend
_MAX_RANGES = 3  # that an int switches between; with more, it is a bound that moves
_MOVING = "moving"  # in place of a distribution

Asked = list[Distribution | None]  # for one parameter, by trial; None where a trial did without it
Ranges = dict[float, Distribution | None]  # of one parameter, by the value of its parent


@dataclass(frozen=True)
class Axis:
    name: str  # of Optuna's parameter
    distribution: Distribution  # or _MOVING
    parent: str | None = None  # the parameter that switches it on
    branches: list[float] = field(default_factory=list)  # by taking one of these values

    @property
    def moves(self) -> bool:
        return self.distribution is _MOVING

    def is_on(self, values: dict[str, float]) -> bool:
        """Whether a trial with those values asks for it."""
        return self.parent is None or values.get(self.parent) in self.branches

    def parameter(self, parents: Collection[str], beliefs: Mapping[str, Any]) -> Parameter:
        """Its parameter, which has a condition only if its parent is among `parents`."""
        parameter = Float(0, 1) if self.moves else self._in_own_range(beliefs)
        if self.parent not in parents:
            return parameter
        return replace(parameter, when={str(self.parent): self.branches})

    def _in_own_range(self, beliefs: Mapping[str, Any]) -> Parameter:
        """A belief that does not fit this range is meant for another branch's."""
        if self.name in beliefs and not misfit_of(self.distribution, beliefs[self.name]):
            return believing(self.distribution, beliefs[self.name])
        return as_parameter(self.distribution)


@dataclass(frozen=True)
class Layout:
    """The axes that the optimiser sees, and the way between them and Optuna's parameters."""

    axes: dict[str, Axis]
    branch: dict[str, float] = field(default_factory=dict)  # the parents whose values are given

    @classmethod
    def of(cls, trials: Sequence[FrozenTrial]) -> "Layout":
        axes: dict[str, Axis] = {}
        parents: Distributions = {}
        for name in _parents_first(trials):
            found = _axes_of(name, trials, parents)
            if len(found) != 1:
                for axis in found:
                    axes[f"{name} if {axis.parent}={axis.branches[0]}"] = axis
                continue
            (axis,) = found
            axes[name] = axis
            if _can_branch(axis.distribution):
                parents[name] = axis.distribution
        return cls(dict(sorted(axes.items())))

    def given(self, values: dict[str, float]) -> "Layout":
        """What is left to choose when some parameters have their values."""
        axes: dict[str, Axis] = {}
        for key, axis in self.axes.items():
            if axis.name not in values and self._is_reachable(axis, values):
                axes[key] = axis
        parents = {axis.parent for axis in axes.values()}
        return Layout(axes, {name: values[name] for name in values if name in parents})

    def _is_reachable(self, axis: Axis, values: dict[str, float]) -> bool:
        if axis.parent is None or axis.parent in values:
            return axis.is_on(values)
        return self._is_reachable(self.axes[axis.parent], values)

    def space(self, beliefs: Mapping[str, Any]) -> Space:
        return Space({key: axis.parameter(self.axes, beliefs) for key, axis in self.axes.items()})

    def params(self, trial: FrozenTrial, plan: Plan) -> Params:
        """A trial's values by axis. A trial from another branch than the given one has none."""
        if any(plan.values.get(name) != value for name, value in self.branch.items()):
            return {}
        positions = plan.positions | {
            name: position_of(distribution, plan.values[name])
            for name, distribution in trial.distributions.items()
        }
        params = {}
        for key, axis in self.axes.items():
            numbers = positions if axis.moves else plan.values
            if axis.name in numbers and axis.is_on(plan.values):
                params[key] = numbers[axis.name]
        return params

    def plan(self, params: Params) -> Plan:
        """The plan for those values by axis, which is the reverse of `params`."""
        plan = Plan()
        for key, value in params.items():
            axis = self.axes[key]
            numbers = plan.positions if axis.moves else plan.values
            numbers[axis.name] = value
        return plan


def _parents_first(trials: Sequence[FrozenTrial]) -> list[str]:
    """A parent is in at least as many trials as its child, and is asked for before it."""
    seen = Counter(name for trial in trials for name in trial.distributions)
    places = {name: place for trial in trials for place, name in enumerate(trial.distributions)}
    return sorted(seen, key=lambda name: (-seen[name], places[name], name))


def _can_branch(distribution: Distribution) -> bool:
    if not isinstance(distribution, CategoricalDistribution | IntDistribution):
        return False
    return len(_first_values(distribution)) <= _MAX_BRANCHES


def _first_values(distribution: Distribution) -> list[float]:
    """Its values, up to one more than a parameter may have if others depend on it."""
    parameter = as_parameter(distribution)
    levels = min(count(parameter) or 0, _MAX_BRANCHES + 1)
    return [level(parameter, index) for index in range(levels)]


def _axes_of(name: str, trials: Sequence[FrozenTrial], parents: Distributions) -> list[Axis]:
    # A trial that is not complete may only have been cut off before it asked.
    telling = [
        trial
        for trial in trials
        if name in trial.distributions or trial.state == TrialState.COMPLETE
    ]
    parent = _parent_of(name, telling, parents)
    if parent is None:
        asked = _range_today([trial.distributions.get(name) for trial in telling])
        return [] if asked is None else [Axis(name, asked)]
    ranges = _ranges_by_branch(name, telling, parent, parents[parent])
    return _axis_per_range(name, ranges, parent, parents[parent])


def _ranges_by_branch(
    name: str, trials: list[FrozenTrial], parent: str, of_parent: Distribution
) -> Ranges:
    ranges: Ranges = {}
    for branch, asked in _by_branch(name, trials, parent).items():
        if branch is not None:
            ranges[branch] = _range_today(asked)
    if isinstance(of_parent, IntDistribution) and len(_distinct(ranges)) > _MAX_RANGES:
        return {branch: None if asked is None else _MOVING for branch, asked in ranges.items()}
    return ranges


def _axis_per_range(name: str, ranges: Ranges, parent: str, of_parent: Distribution) -> list[Axis]:
    """A branch that no trial has taken is guessed to have the first range."""
    distinct = _distinct(ranges)
    values = _first_values(of_parent)
    axes = []
    for asked in distinct:
        branches = [value for value in values if ranges.get(value, distinct[0]) == asked]
        if branches:
            axes.append(Axis(name, asked, parent, branches))
    return axes


def _distinct(ranges: Ranges) -> list[Distribution]:
    distinct = []  # not by hashing, since options may be lists
    for asked in ranges.values():
        if asked is not None and asked not in distinct:
            distinct.append(asked)
    return distinct


def _parent_of(name: str, trials: list[FrozenTrial], parents: Distributions) -> str | None:
    """The parameter that best tells whether a trial asks for this one, and in which range."""
    unexplained = _changes([trial.distributions.get(name) for trial in trials])
    if not unexplained:
        return None
    recent = [trial for trial in trials if name in trial.distributions][-_RECENT:]
    scores = {}
    for parent in parents:
        if all(parent in trial.params for trial in recent):
            branches = _by_branch(name, trials, parent).values()
            changes = sum(map(_changes, branches))
            if 2 * changes < unexplained:
                scores[parent] = changes, len(branches)
    return min(scores, key=scores.__getitem__, default=None)


def _by_branch(name: str, trials: list[FrozenTrial], parent: str) -> dict[float | None, Asked]:
    branches: dict[float | None, Asked] = defaultdict(list)
    for trial in trials:
        branch = None
        if parent in trial.params:
            branch = trial.distributions[parent].to_internal_repr(trial.params[parent])
        branches[branch].append(trial.distributions.get(name))
    return branches


def _changes(asked: Asked) -> int:
    """How often a trial asked for something else than the one before it."""
    return sum(before != after for before, after in pairwise(asked))


def _range_today(asked: Asked) -> Distribution | None:
    """The range that the program asks for now, or None if there is nothing to choose.

    One recent change is an edit to the program. With more, the range counts as moving.
    """
    recent = [distribution for distribution in asked[-_RECENT:] if distribution is not None]
    if _changes(recent) > 1:
        return _MOVING
    return recent[-1] if recent and not recent[-1].single() else None
