"""Reads what a trial returns or reports."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Real
from statistics import mean
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite
from orchestrator.problem.goal import Goal
from orchestrator.trial import Outcome

MAX_METRICS = 1_000
MAX_ATTRIBUTE = 100_000  # characters of JSON


def judge(goal: Goal, result: Any, *, strict: bool = False) -> Outcome:
    """Of a number, named results, or one number for each objective.

    A result that lacks a metric fails the trial. With `strict` it is an error instead, for a
    caller who can correct the name and tell again.
    """
    names, wanted = list(goal.outcomes), ", ".join(map(repr, goal.outcomes))
    if goal.several and isinstance(result, list | tuple | np.ndarray) and np.iterable(result):
        if len(result) != len(goal.objectives):
            wanted = ", ".join(names[: len(goal.objectives)]) + ". Limits need a mapping" * bool(
                goal.limits
            )
            return _lacking(f"the result has {len(result)} entries, for {wanted}", strict)
        result = dict(zip(names, result, strict=False))
    if not isinstance(result, Mapping):
        if not is_finite(value := scalar(result)) and not (
            goal.limits and isinstance(result, tuple)
        ):
            return Outcome(error=f"the result is not a finite number: {result!r:.200}")
        if names[1:]:
            return _lacking(f"the result {result!r:.100} has no names, but needs {wanted}", strict)
        return Outcome(float(value))
    if len(result) > MAX_METRICS:
        return Outcome(error=f"the result has over {MAX_METRICS:,} entries, which is the limit")
    result = {str(key): value for key, value in result.items()}
    names[0] = _objective_in(goal, result)
    numbers = {
        key: scalar(value) if key in names else _unboxed(value) for key, value in result.items()
    }
    numbers |= {
        m.metric: int(v) for m in goal.limits if isinstance(v := numbers.get(m.metric), bool)
    }
    metrics = {key: float(value) for key, value in numbers.items() if is_finite(value)}
    others = {key: _attribute(value) for key, value in result.items() if key not in metrics}
    kept, returned = (
        Outcome(metrics=metrics, attributes=others),
        f"the result {list(result)!r:.500}",
    )
    if not goal.objectives[0].metric and names[0] not in result:
        return _lacking(
            f"{returned} has {'several entries' if goal.plain else 'no `value`'}: set `metric`",
            strict,
            kept,
        )
    for name in (name for name in names if name not in result):
        near = get_close_matches(name, [key for key in result if key not in names], 1)
        hint = f". Did you mean {near[0]!r}?" if near else ""
        return _lacking(f"{returned} has no entry {name!r}{hint}", strict, kept)
    for name in (name for name in names if name not in metrics):
        reason = f"in {returned}, {name!r} is not a finite number: {result[name]!r:.200}"
        return replace(kept, error=reason)
    return replace(kept, value=None if goal.several else metrics[names[0]])


def averaged(goal: Goal, repeats: Sequence[Outcome]) -> Outcome:
    """The last one if it failed. Otherwise the means of the numbers that all returned."""
    if len(repeats) == 1 or repeats[-1].error:
        return repeats[-1]
    lead = goal.objectives[0].name
    each = tuple(o.metrics | ({} if o.value is None else {lead: o.value}) for o in repeats)
    means = {
        name: mean(own[name] for own in each)
        for name in each[0]
        if all(name in own for own in each)
    }
    metrics = {name: means[name] for name in repeats[0].metrics if name in means}
    return replace(
        repeats[0], value=None if goal.several else means[lead], metrics=metrics, repeats=each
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


def _objective_in(goal: Goal, result: Mapping[str, Any]) -> str:
    """Without a `metric`, it is the only entry that could be a number, or else `value`.

    A count of progress is none, and nor is a number beside an error's text.
    """
    numbers = [k for k, v in result.items() if isinstance(_unboxed(v), Real | None)]
    numbers = [key for key in numbers if key not in ("step", "epoch")] or list(result)
    erred = isinstance(error := result.get("error"), str) and error and len(result) > 1
    unnamed = goal.plain and not goal.objectives[0].metric and len(numbers) == 1 and not erred
    return numbers[0] if unnamed and "value" not in result else goal.objectives[0].name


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
