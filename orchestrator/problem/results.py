"""Reads what a trial returns or reports."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Number, Real
from statistics import mean
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite
from orchestrator.problem.conventions import BARE, UNDECIDED, Conventions, conform, has_failed
from orchestrator.problem.goal import Goal
from orchestrator.problem.measures import Measured
from orchestrator.trial import Outcome

MAX_METRICS = 1_000
MAX_ATTRIBUTE = 100_000  # characters of JSON
_NUMBER_AS_TEXT = re.compile(
    r"[-+]?(nan|inf|infinity|\d*[.,]?\d+(e[-+]?\d+)?( ?([mun]?s|%))?)"
    r"|n/?a|null|undefined|diverged|overflow|failed|error|timeout",
    re.IGNORECASE,
)


def judge(goal: Goal, result: Any, *, strict: bool = False, is_import: bool = False) -> Outcome:
    """Of a number, named results, or one number for each objective.

    A result that lacks a metric fails the trial. With `strict` it is an error instead, for a
    caller who can correct the name and tell again. Where the goal names no metric, `conform`
    has the last word. A plain number from elsewhere says nothing of what the objective returns.
    """
    if goal.several and isinstance(result, list | tuple | np.ndarray) and np.iterable(result):
        names = [objective.name for objective in goal.objectives]
        if len(result) != len(names):
            reason = f"the result has {len(result)} entries, for {', '.join(names)}"
            return _lacking(f"{reason}. Limits need a mapping" if goal.limits else reason, strict)
        result = dict(zip(names, result, strict=True))
    if not isinstance(result, Mapping):
        outcome = _of_number(goal, result, strict)
        return replace(outcome, metric=BARE) if _is_open(goal) and not is_import else outcome
    if len(result) > MAX_METRICS:
        return Outcome(error=f"the result has over {MAX_METRICS:,} entries, which is the limit")
    return _of_mapping(goal, {str(key): value for key, value in result.items()}, strict)


def _of_number(goal: Goal, result: Any, strict: bool) -> Outcome:
    value = scalar(result)
    if not is_finite(value) and not (goal.limits and isinstance(result, tuple)):
        return Outcome(error=f"the result is not a finite number: {result!r:.200}")
    if len(goal.outcomes) > 1:
        wanted = ", ".join(map(repr, goal.outcomes))
        return _lacking(f"the result {result!r:.100} has no names, but needs {wanted}", strict)
    return Outcome(float(value))


def _of_mapping(goal: Goal, result: dict[str, Any], strict: bool) -> Outcome:
    lead = _objective_in(goal, result)
    names = [lead, *list(goal.outcomes)[1:]]
    kept, returned = _entries(goal, result, names), f"the result {list(result)!r:.500}"
    if _is_open(goal) and lead not in result:
        reason = f"{returned} has several entries: set `metric`"
        return replace(kept, error=reason, metric=UNDECIDED)
    if not goal.objectives[0].metric and lead not in result:
        return _lacking(f"{returned} has no `value`: set `metric`", strict, kept)
    for name in names:
        if name not in result:
            near = get_close_matches(name, [key for key in result if key not in names], 1)
            hint = f". Did you mean {near[0]!r}?" if near else ""
            return _lacking(f"{returned} has no entry {name!r}{hint}", strict, kept)
    for name in names:
        if name not in kept.metrics:
            reason = f"in {returned}, {name!r} is not a finite number: {result[name]!r:.200}"
            return replace(kept, error=reason)
    value = None if goal.several else kept.metrics[lead]
    return replace(kept, value=value, metric=lead if _is_open(goal) else None)


def _entries(goal: Goal, result: dict[str, Any], names: list[str]) -> Outcome:
    """Sorts them into metrics and attributes. `names` are those that count."""
    limited = {limit.metric for limit in goal.limits}
    metrics, attributes, units = {}, {}, {}
    for name, value in result.items():
        number = scalar(value) if name in names else _unboxed(value)
        if is_finite(number) or (name in limited and isinstance(number, bool)):
            metrics[name] = float(number)
        else:
            attributes[name] = _attribute(value)
        if isinstance(value, Measured):
            units[name] = value.unit
    return Outcome(metrics=metrics, attributes=attributes, units=units)


def averaged(goal: Goal, repeats: Sequence[Outcome]) -> Outcome:
    """The first that failed. Otherwise the means of the numbers that all returned.

    The repeats follow the first one's metric and units, as the trials of a study do.
    """
    if len(repeats) == 1:
        return repeats[0]
    metric = next((repeat.metric for repeat in repeats if repeat.metric), None)
    conventions: Conventions = {"metric": metric} if metric else {}
    alike = []
    for repeat in repeats:
        repeat, conventions = conform(goal, repeat, conventions)
        if has_failed(repeat) or (metric and repeat.error):
            return replace(repeat, metric=None)
        alike.append(repeat)
    lead = goal.objectives[0].name
    each = tuple(o.metrics | ({} if o.value is None else {lead: o.value}) for o in alike)
    shared = [name for name in each[0] if all(name in numbers for numbers in each)]
    means = {name: mean(numbers[name] for numbers in each) for name in shared}
    return replace(
        alike[0],
        value=None if alike[0].value is None else means[lead],
        metrics={name: means[name] for name in alike[0].metrics if name in means},
        repeats=each,
        units=conventions.get("units", {}),
    )


def reported(goal: Goal, result: Any) -> float:
    """The objective's value in a report: NaN unless it is finite."""
    if isinstance(result, Mapping):
        if (name := _objective_in(goal, result)) not in result:
            raise UserError(f"the report {list(result)!r:.200} has no entry {name!r}: set `metric`")
        result = result[name]
    if not isinstance(value := scalar(result), Real | None) or isinstance(value, bool):
        raise UserError(f"a report needs a number, not {result!r:.200}")
    return float(value or 0) if is_finite(value) else math.nan


def _is_open(goal: Goal) -> bool:
    """Whether it is left to the results to say which entry is the objective."""
    return goal.plain and not goal.objectives[0].metric


def _objective_in(goal: Goal, result: Mapping[str, Any]) -> str:
    """Without a `metric`, it is the only entry that could be a number, or else `value`.

    A count of progress is none, and nor is a number beside an error's text.
    """
    error = result.get("error")
    has_erred = isinstance(error, str) and error and len(result) > 1
    if not _is_open(goal) or "value" in result or has_erred:
        return goal.objectives[0].name
    names = [name for name in result if name not in ("step", "epoch")]
    candidates = [name for name in names if _could_be_number(result[name])] or list(result)
    if len(candidates) != 1 or (len(result) > 1 and isinstance(result[candidates[0]], str)):
        return goal.objectives[0].name
    return candidates[0]


def _could_be_number(value: Any) -> bool:
    """Also one that went wrong, such as "nan", since the entry beside it must not stand in."""
    if isinstance(value, str):
        return bool(_NUMBER_AS_TEXT.fullmatch(value.strip()))
    return isinstance(scalar(value), Number | None)


def _lacking(reason: str, strict: bool, kept: Outcome | None = None) -> Outcome:
    if strict:
        raise UserError(reason)
    return replace(kept or Outcome(), error=reason)


def _unboxed(value: Any) -> Any:
    """A scalar of NumPy or of a tensor library as Python's."""
    return scalar(value) if getattr(value, "ndim", None) == 0 else value


def scalar(value: Any) -> Any:
    """The same, and the only element of a list or an array."""
    if np.ma.is_masked(value):
        return math.nan
    if hasattr(value, "shape") and math.prod(value.shape) == 1:
        return value.item()
    return scalar(value[0]) if isinstance(value, list | tuple) and len(value) == 1 else value


def _attribute(value: Any) -> Any:
    """As JSON would read it back. What JSON cannot hold becomes text."""

    def plain(odd: Any) -> Any:
        if isinstance(odd, os.PathLike):
            return os.fspath(odd)
        return odd.tolist() if hasattr(odd, "tolist") else f"{odd!r:.1000}"

    try:
        text = json.dumps(value, default=plain)
    except (TypeError, ValueError):  # keys that are not text, or a cycle
        return f"{value!r:.1000}"
    if len(text) > MAX_ATTRIBUTE:
        return f"(over {MAX_ATTRIBUTE:,} characters, which is the limit)"
    return json.loads(text, parse_constant=str)
