"""Parameters in the form of YAML and of study files, such as `{float: [0, 1], log: true}`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import number, switch
from orchestrator.space import units
from orchestrator.space.parameters import Choice, Float, Int, Parameter, same

_CLASSES: dict[str, Any] = {
    "float": Float,
    "int": Int,
    "choice": Choice,
    "bool": Choice,
    "ordered": Choice,
    "pow2": Choice,
}
_COMMON_KEYS = "log", "step", "size", "default", "when", "special", "likely"


def from_spec(spec: Any) -> Parameter:
    """The parameter that a mapping describes. Its values are checked later, by a `Space`."""
    if not isinstance(spec, Mapping):
        raise UserError(f"expected Float(0, 1) or, in YAML, {{float: [0, 1]}}; not {spec!r}")
    kind = _kind_in(spec)
    keywords = dict(spec)
    given = keywords.pop(kind)
    known = [field.name for field in fields(_CLASSES[kind]) if field.kw_only]
    for key in keywords:
        one_of(f"{kind} key", key, known)
    arguments = _arguments(kind, given) | keywords
    if kind == "pow2" and "likely" in keywords:
        arguments["likely"] = _likely_powers(keywords["likely"], given)
    return _CLASSES[kind](**arguments)


def _kind_in(spec: Mapping[str, Any]) -> str:
    """The one key that says what kind of parameter it is."""
    kinds = [key for key in spec if key in _CLASSES]
    if "choice" in kinds and "ordered" in kinds:  # as in {choice: [a, b], ordered: true}
        kinds.remove("ordered")
    if len(kinds) == 1:
        return kinds[0]
    for key in spec:
        one_of("key", key, [*_CLASSES, *_COMMON_KEYS])
    raise UserError(f"give exactly one of {', '.join(_CLASSES)}")


def _arguments(kind: str, given: Any) -> dict[str, Any]:
    """The arguments of the parameter's class that the value under its kind stands for."""
    if kind == "bool":
        if given is None:
            return {"options": [True, False]}
        return {"options": [True, False], "default": switch("bool", given)}
    if kind in ("choice", "ordered"):
        return {"options": given, "ordered": kind == "ordered"}
    if not isinstance(given, list) or len(given) != 2:
        raise UserError(f"{kind} takes [low, high], not {given!r}")
    low, high = given
    if kind == "pow2":
        return {"options": _powers_of_two(low, high), "ordered": True, "unit": units.unit_of(low)}
    return {"low": low, "high": high}


def _powers_of_two(low: Any, high: Any) -> list[int]:
    least, most = units.amount(low), units.amount(high)  # not as floats, which would round them
    for end in (least, most):
        number("a bound", end, 1)
    powers = [2**exponent for exponent in range(1024) if least <= 2**exponent <= most]
    if not powers:
        raise UserError(f"there is no power of two from {low} to {high}")
    return powers


def _likely_powers(likely: Any, bounds: list[Any]) -> Any:
    """Like the bounds of `pow2`, two ends stand for all the powers between them."""
    if not isinstance(likely, list | tuple) or len(likely) != 2:
        return likely
    least, most = map(units.amount, bounds)
    try:
        for end in likely:
            if not least <= number("an end", units.amount(end)) <= most:
                raise UserError(f"{end} is outside [{bounds[0]}, {bounds[1]}]")
        return _powers_of_two(*likely)
    except UserError as error:
        raise UserError(f"bad `likely`: {error}") from None


def kind_of(parameter: Parameter) -> str:
    """The key under which `to_spec` puts the bounds or the options."""
    return type(parameter).__name__.lower()


def to_spec(parameter: Parameter) -> dict[str, Any]:
    """The inverse of `from_spec`, without the belief or the fields that are at their defaults."""
    given = parameter.options if isinstance(parameter, Choice) else [parameter.low, parameter.high]
    spec = {kind_of(parameter): given}
    for field in fields(parameter):
        value = getattr(parameter, field.name)
        if field.kw_only and field.name != "likely" and not same(value, field.default):
            spec[field.name] = value
    return spec


def with_beliefs(entries: Mapping[str, Any], beliefs: Mapping[str, Any]) -> dict[str, Any]:
    """Joins what `Space.spec` and `Space.beliefs` give."""
    return {
        name: entry | {"likely": beliefs[name]} if name in beliefs else entry
        for name, entry in entries.items()
    }
