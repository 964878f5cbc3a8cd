"""Turns what a trial returns into an `Outcome`, and what it reports into numbers."""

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

from orchestrator.errors import UserError
from orchestrator.inputs.values import is_finite
from orchestrator.problem.conventions import BARE, UNDECIDED, Conventions, conform, has_failed
from orchestrator.problem.goal import Goal
from orchestrator.problem.measures import Measured
from orchestrator.trial import Outcome

MAX_METRICS = 1_000
MAX_ATTRIBUTE = 100_000  # characters of JSON
_PROGRESS = "step", "epoch"  # entries that are never the objective
# Text that stands where a number was meant, such as "0.3", "12 ms", "nan" or "timeout".
_NUMBER_AS_TEXT = re.compile(
    r"[-+]?(nan|inf|infinity|\d*[.,]?\d+(e[-+]?\d+)?( ?([mun]?s|%))?)"
    r"|n/?a|null|undefined|diverged|overflow|failed|error|timeout",
    re.IGNORECASE,
)


def judge(goal: Goal, result: Any, *, strict: bool = False, is_import: bool = False) -> Outcome:
    """Reads a result: a number, a mapping from names to results, or a number for each objective.

    A result that lacks a metric fails the trial. With `strict` it is an error instead, for a
    caller who can correct the name and tell again. Where the goal names no metric, `conform`
    has the last word.
    """
    goal = goal.measured
    if isinstance(result, Mapping):
        return _of_mapping(goal, result, strict=strict)
    if goal.several and _is_sequence(result):
        return _of_sequence(goal, result, strict=strict)
    outcome = _of_number(goal, result, strict=strict)
    # An imported number says nothing of what this study's objective returns.
    if _results_choose_metric(goal) and not is_import:
        return replace(outcome, metric=BARE)
    return outcome


def _is_sequence(result: Any) -> bool:
    return isinstance(result, list | tuple | np.ndarray) and np.iterable(result)


def _results_choose_metric(goal: Goal) -> bool:
    """Whether it is left to the results to say which entry is the objective."""
    return goal.plain and not goal.objectives[0].metric


def _lacking(reason: str, *, strict: bool, kept: Outcome | None = None) -> Outcome:
    """The failure of a result that lacks a metric, with whatever else it had."""
    if strict:
        raise UserError(reason)
    return replace(kept or Outcome(), error=reason)


def _of_number(goal: Goal, result: Any, *, strict: bool) -> Outcome:
    value = scalar(result)
    only_lacks_names = bool(goal.limits) and isinstance(result, tuple)
    if not is_finite(value) and not only_lacks_names:
        return Outcome(error=f"the result is not a finite number: {result!r:.200}")
    if len(goal.outcomes) > 1:
        wanted = ", ".join(map(repr, goal.outcomes))
        reason = f"the result {result!r:.100} has no names, but needs {wanted}"
        return _lacking(reason, strict=strict)
    return Outcome(float(value))


def _of_sequence(goal: Goal, result: Sequence[Any], *, strict: bool) -> Outcome:
    names = [objective.name for objective in goal.objectives]
    if len(result) == len(names):
        return _of_mapping(goal, dict(zip(names, result, strict=True)), strict=strict)
    reason = f"the result has {len(result)} entries, for {', '.join(names)}"
    if goal.limits:
        reason += ". Limits need a mapping"
    return _lacking(reason, strict=strict)


def _of_mapping(goal: Goal, given: Mapping[Any, Any], *, strict: bool) -> Outcome:
    if len(given) > MAX_METRICS:
        return Outcome(error=f"the result has over {MAX_METRICS:,} entries, which is the limit")
    result = {str(key): value for key, value in given.items()}
    objective = _objective_in(goal, result)
    needed = [objective, *list(goal.outcomes)[1:]]
    kept = _sorted_entries(goal, result, needed)

    if _results_choose_metric(goal) and objective not in result:
        reason = f"{_called(result)} has several entries: set `metric`"
        return replace(kept, error=reason, metric=UNDECIDED)
    if reason_it_lacks := _missing_entry(goal, result, needed):
        return _lacking(reason_it_lacks, strict=strict, kept=kept)
    for name in needed:
        if name not in kept.metrics:
            reason = f"in {_called(result)}, {name!r} is not a finite number: {result[name]!r:.200}"
            return replace(kept, error=reason)

    value = None if goal.several else kept.metrics[objective]
    metric = objective if _results_choose_metric(goal) else None
    return replace(kept, value=value, metric=metric)


def _called(result: dict[str, Any]) -> str:
    """How a message refers to the result."""
    return f"the result {list(result)!r:.500}"


def _missing_entry(goal: Goal, result: dict[str, Any], needed: list[str]) -> str | None:
    """The message about the first needed entry that is missing, if any is."""
    if not goal.objectives[0].metric and needed[0] not in result:
        return f"{_called(result)} has no `value`: set `metric`"
    for name in needed:
        if name in result:
            continue
        reason = f"{_called(result)} has no entry {name!r}"
        spare = [key for key in result if key not in needed]
        if nearest := get_close_matches(name, spare, 1):
            reason += f". Did you mean {nearest[0]!r}?"
        return reason
    return None


def _objective_in(goal: Goal, result: Mapping[str, Any]) -> str:
    """The name of the entry that is the objective. The result may lack it.

    If the goal names no metric, it is the only entry that could be a number, or else `value`.
    """
    usual = goal.objectives[0].name
    if not _results_choose_metric(goal) or "value" in result or _tells_of_an_error(result):
        return usual
    if len(result) == 1:
        return next(iter(result))
    numeric = [name for name in result if name not in _PROGRESS and _could_be_number(result[name])]
    if len(numeric) == 1 and not isinstance(result[numeric[0]], str):
        return numeric[0]
    return usual


def _tells_of_an_error(result: Mapping[str, Any]) -> bool:
    """A number beside an error's text, as in {"error": "no disk", "code": 5}, is no result."""
    error = result.get("error")
    return isinstance(error, str) and error != "" and len(result) > 1


def _could_be_number(value: Any) -> bool:
    """A number that went wrong, such as "nan", counts too, so that no other entry stands in."""
    if isinstance(value, str):
        return bool(_NUMBER_AS_TEXT.fullmatch(value.strip()))
    return isinstance(scalar(value), Number | None)


def _sorted_entries(goal: Goal, result: dict[str, Any], needed: list[str]) -> Outcome:
    """Sorts the entries into metrics, which are numbers, and attributes, which are the rest."""
    limited = {limit.metric for limit in goal.limits}
    metrics, attributes, units = {}, {}, {}
    for name, value in result.items():
        # A list of one number counts as that number only where a number is needed.
        is_array_scalar = getattr(value, "ndim", None) == 0
        number = scalar(value) if name in needed or is_array_scalar else value
        is_limited_flag = name in limited and isinstance(number, bool)
        if is_finite(number) or is_limited_flag:
            metrics[name] = float(number)
        else:
            attributes[name] = _attribute(value)
        if isinstance(value, Measured):
            units[name] = value.unit
    return Outcome(metrics=metrics, attributes=attributes, units=units)


def scalar(value: Any) -> Any:
    """The only element of an array, a tensor or a list, as Python's. Anything else as it is."""
    if np.ma.is_masked(value):
        return math.nan
    if hasattr(value, "shape") and math.prod(value.shape) == 1:
        return value.item()
    if isinstance(value, list | tuple) and len(value) == 1:
        return scalar(value[0])
    return value


def _attribute(value: Any) -> Any:
    """The value as JSON would read it back. What JSON cannot hold becomes text."""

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


def averaged(goal: Goal, repeats: Sequence[Outcome]) -> Outcome:
    """One outcome for a trial's repeats: the first that failed, or else their means.

    The repeats follow the first one's metric and units, as the trials of a study do.
    """
    if len(repeats) == 1:
        return repeats[0]
    metric = next((repeat.metric for repeat in repeats if repeat.metric), None)
    conventions: Conventions = {"metric": metric} if metric else {}
    comparable = []
    for repeat in repeats:
        outcome, conventions = conform(goal, repeat, conventions)
        if has_failed(outcome) or (metric and outcome.error):
            return replace(outcome, metric=None)
        comparable.append(outcome)
    return replace(_mean_outcome(goal, comparable), units=conventions.get("units", {}))


def _mean_outcome(goal: Goal, outcomes: list[Outcome]) -> Outcome:
    """The first outcome, with the means of the numbers that all of them have."""
    objective = goal.objectives[0].name
    repeats = []
    for outcome in outcomes:
        numbers = dict(outcome.metrics)
        if outcome.value is not None:
            numbers[objective] = outcome.value
        repeats.append(numbers)

    shared = set(repeats[0]).intersection(*repeats)
    means = {name: mean(numbers[name] for numbers in repeats) for name in shared}
    first = outcomes[0]
    return replace(
        first,
        value=None if first.value is None else means[objective],
        metrics={name: means[name] for name in first.metrics if name in shared},
        repeats=tuple(repeats),
    )


def reported(goal: Goal, result: Any) -> dict[str, float]:
    """The objectives in a report on the way, by name. Each is NaN unless it is finite.

    A number without a name is the first objective.
    """
    first = goal.objectives[0].name
    if goal.several:
        entries = _reported_entries(goal, result)
    elif isinstance(result, Mapping):
        name = _objective_in(goal.measured, result)
        if name not in result:
            raise UserError(f"the report {list(result)!r:.200} has no entry {name!r}: set `metric`")
        entries = {first: result[name]}
    else:
        entries = {first: result}
    return {name: _reported_number(entry) for name, entry in entries.items()}


def _reported_entries(goal: Goal, result: Any) -> dict[str, Any]:
    """Of several objectives, a report may leave some out, or give None for them."""
    names = [objective.name for objective in goal.objectives]
    if isinstance(result, Mapping):
        entries = {name: result[name] for name in names if name in result}
        if not entries:
            wanted = ", ".join(map(repr, names))
            raise UserError(f"the report {list(result)!r:.200} has none of {wanted}")
    elif _is_sequence(result) and len(result) > 1:
        if len(result) != len(names):
            raise UserError(f"the report has {len(result)} entries, for {', '.join(names)}")
        entries = dict(zip(names, result, strict=True))
    else:
        entries = {names[0]: result}
    return {name: entry for name, entry in entries.items() if entry is not None} or entries


def _reported_number(entry: Any) -> float:
    value = scalar(entry)
    if not isinstance(value, Real | None) or isinstance(value, bool):
        raise UserError(f"a report needs a number, not {entry!r:.200}")
    return float(value or 0) if is_finite(value) else math.nan
