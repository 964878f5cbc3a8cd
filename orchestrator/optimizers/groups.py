"""Reads groups that are given by the names of their parameters."""

from collections.abc import Sequence
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.models.groups import Grouping, Partition, canonical
from orchestrator.space.space import Space

GroupNames = str | Sequence[Sequence[str]]  # "learn", or some or all of the groups


def given_groups(groups: Any, space: Space, *, largest: int) -> Grouping:
    """An optimiser's setting `groups`, checked and as axes. A vector stands for all its entries."""
    free = {name: axis for axis, name in enumerate(space.names)}
    fixed = []
    for group in _as_lists(groups):
        axes = []
        for name in _entries(group, space):
            if name not in space.axes:
                raise unknown("parameter in groups", name, space.axes)
            if name not in free:
                raise UserError(f"parameter {name!r} is in groups twice")
            axes.append(free.pop(name))
        fixed.append(axes)
    return Grouping(fixed=canonical(fixed), free=list(free.values()), largest=largest)


def _as_lists(groups: Any) -> Sequence[Sequence[str]]:
    if isinstance(groups, str):
        if groups != "learn":
            raise UserError(
                f"groups must be 'learn', lists of names or, in a config, 'task'; not {groups!r}"
            )
        return []
    if not isinstance(groups, list | tuple) or not all(map(_is_list_of_names, groups)):
        raise UserError(f"groups must be lists of names, like [[a, b], [c]], not {groups!r}")
    return groups


def _is_list_of_names(group: Any) -> bool:
    if not isinstance(group, list | tuple) or not group:
        return False
    return all(isinstance(name, str) for name in group)


def _entries(names: Sequence[str], space: Space) -> list[str]:
    return [entry for name in names for entry in space.entries.get(name, [name])]


def by_axes(groups: Sequence[Sequence[str]], space: Space) -> Partition:
    """A stored partition, for today's space. Names that are gone drop out; new ones stand alone."""
    unplaced = {name: axis for axis, name in enumerate(space.names)}
    partition = []
    for group in groups:
        if axes := [unplaced.pop(name) for name in group if name in unplaced]:
            partition.append(axes)
    return partition + [[axis] for axis in unplaced.values()]
