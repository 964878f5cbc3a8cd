"""Sifts a source's rows for the results that fit a space, and accounts for the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.errors import UserError
from orchestrator.inputs.values import number
from orchestrator.space.parameters import Choice, count, level
from orchestrator.space.space import Params, Space
from orchestrator.trial import CUT_SHORT, Outcome

_MAX_REASONS = 20  # that are listed for leaving rows out
_MAX_PLACES = 5  # that are listed for each reason


@dataclass(frozen=True)
class LeftOut:
    """A row that is not imported. A failure is different: it is imported, as a failure."""

    reason: str


@dataclass(frozen=True)
class Row:
    where: str  # like `line 3` or `trial 7`
    flat: Params  # its values by axis
    outcome: Outcome | LeftOut


@dataclass(frozen=True)
class Found:
    """What an importer returns."""

    results: list[tuple[Params, Outcome]]  # that fit the space
    axes: list[str]  # that the source has
    account: str  # of what was taken and what was not, for people


def sift(rows: Iterable[Row], source_axes: list[str], space: Space) -> Found:
    """Keeps the rows that fit the space. It is an error if none does."""
    fixed = {axis: level(kind, 0) for axis, kind in space.axes.items() if count(kind) == 1}
    assumed = {axis: value for axis, value in space.defaults.items() if axis not in source_axes}
    results = []
    left_out = defaultdict(list)  # the places of rows, by the reason
    for row in rows:
        if isinstance(row.outcome, LeftOut):
            left_out[row.outcome.reason].append(row.where)
            continue
        try:
            results.append((_fitted(assumed | row.flat, fixed, space), row.outcome))
        except UserError as error:
            left_out[str(error)].append(row.where)

    explained = reasons(left_out)
    if not results:
        if space.axes.keys() - {*source_axes, *assumed, *fixed}:
            explained.append("a parameter that it lacks needs a default")
        raise UserError("\n  ".join(["it holds no result that fits the space", *explained]))
    lines = [_counts(results, left_out), *explained, *_mismatches(source_axes, assumed, space)]
    return Found(results, source_axes, "\n  ".join(lines))


def _fitted(flat: Params, fixed: Params, space: Space) -> Params:
    """Validates a row's values. A parameter that is fixed today keeps the value that it had."""
    valid = space.flatten(space.validate(flat | fixed))
    for axis, todays in fixed.items():
        if axis in flat and axis in valid and flat[axis] != todays:
            if not isinstance(space.axes[axis], Choice):
                number(f"parameter {axis!r}", flat[axis])
            valid[axis] = flat[axis]
    return space.nest(valid)


def reasons(left_out: dict[str, list[str]]) -> list[str]:
    """Gives a line for each reason, the commonest first."""
    commonest = sorted(left_out, key=lambda reason: len(left_out[reason]), reverse=True)
    lines = []
    for reason in commonest[:_MAX_REASONS]:
        places = left_out[reason]
        listed = ", ".join(places[:_MAX_PLACES])
        if len(places) > _MAX_PLACES:
            listed += f" and {len(places) - _MAX_PLACES} more"
        lines.append(f"{listed}: {reason}")
    if len(commonest) > _MAX_REASONS:
        lines.append("...")
    return lines


def _has_failed(outcome: Outcome) -> bool:
    results = [outcome, *outcome.parts.values()]
    return any(result.error not in (None, CUT_SHORT) for result in results)


def _counts(results: list[tuple[Params, Outcome]], left_out: dict[str, list[str]]) -> str:
    failed = sum(_has_failed(outcome) for _, outcome in results)
    done = len(results) - failed
    dropped = sum(len(places) for places in left_out.values())
    return f"took {len(results)} ({done} done, {failed} failed) and left out {dropped}"


def _mismatches(source_axes: list[str], assumed: Params, space: Space) -> list[str]:
    """Names the parameters that only the study has, and those that only the source has."""
    lines = []
    if assumed:
        lines.append(f"these are taken to have had their defaults: {', '.join(assumed):.300}")
    extra = [axis for axis in source_axes if axis not in space.axes]
    if extra:
        lines.append(f"ignoring its parameters {', '.join(extra):.300}")
    return lines
