"""The groups that a user gives."""

from collections.abc import Sequence
from typing import Any

from orchestrator.errors import UserError, unknown
from orchestrator.optimizers.protocol import Partition
from orchestrator.space.space import Space

GroupNames = str | Sequence[Sequence[str]]  # "learn", or some or all of the groups


def given_groups(groups: Any, space: Space) -> tuple[Partition, list[int]]:
    """The given groups as axes, and the axes whose groups are left to learn."""
    if isinstance(groups, str):
        if groups != "learn":
            raise UserError(
                f"groups must be 'learn', lists of names or, in a config, 'task'; not {groups!r}"
            )
        groups = []
    if not isinstance(groups, list | tuple) or not all(
        isinstance(group, list | tuple) and group and all(isinstance(name, str) for name in group)
        for group in groups
    ):
        raise UserError(f"groups must be lists of names, like [[a, b], [c]], not {groups!r}")
    free = {name: axis for axis, name in enumerate(space.names)}
    fixed = []
    for group in groups:
        axes = []
        for name in (entry for given in group for entry in space.entries.get(given, [given])):
            if name not in space.axes:
                raise unknown("parameter in groups", name, space.axes)
            if name not in free:
                raise UserError(f"parameter {name!r} is in groups twice")
            axes.append(free.pop(name))
        fixed.append(axes)
    return canonical(fixed), list(free.values())


def canonical(partition: Partition) -> Partition:
    return sorted(sorted(group) for group in partition)


def by_axes(groups: Sequence[Sequence[str]], space: Space) -> Partition:
    """Names that are gone are left out, and new ones stand alone."""
    free = {name: axis for axis, name in enumerate(space.names)}
    kept = [[free.pop(name) for name in group if name in free] for group in groups]
    return [*filter(None, kept), *([axis] for axis in free.values())]
