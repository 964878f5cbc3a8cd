"""Parameters in the form of YAML and of study files, such as `{float: [0, 1], log: true}`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from orchestrator.errors import UserError, number, one_of, switch
from orchestrator.space import units
from orchestrator.space.parameters import Choice, Float, Int, Parameter, same

_KINDS = "float", "int", "choice", "bool", "ordered", "pow2"


def _powers(low: Any, high: Any) -> dict[str, Any]:
    least, most = units.amount(low), units.amount(high)  # not as floats, which would round them
    for end in (least, most):
        number("a bound", end, 1)
    powers = [2**n for n in range(1024) if least <= 2**n <= most]
    if not powers:
        raise UserError(f"there is no power of two from {low} to {high}")
    return {"options": powers, "ordered": True, "unit": units.unit_of(low)}


def from_spec(spec: Any) -> Parameter:
    if not isinstance(spec, Mapping):
        raise UserError(f"expected Float(0, 1) or, in YAML, {{float: [0, 1]}}; not {spec!r}")
    kinds = [key for key in spec if key in _KINDS and not (key == "ordered" and "choice" in spec)]
    if len(kinds) != 1:
        for key in spec:
            one_of("key", key, [*_KINDS, "log", "step", "size", "default", "when", "special"])
        raise UserError(f"give exactly one of {', '.join(_KINDS)}")
    name, options = kinds[0], dict(spec)
    kind: Any = {"float": Float, "int": Int}.get(name, Choice)
    given = options.pop(name)
    for key in options:
        one_of(f"{name} key", key, (field.name for field in fields(kind) if field.kw_only))
    if name == "bool":
        default: Any = {} if given is None else {"default": switch("bool", given)}
        return Choice([True, False], **default | options)
    if name in ("choice", "ordered"):
        return Choice(given, **{"ordered": name == "ordered"} | options)
    if not isinstance(given, list) or len(given) != 2:
        raise UserError(f"{name} takes [low, high], not {given!r}")
    return Choice(**_powers(*given) | options) if name == "pow2" else kind(*given, **options)


def to_spec(parameter: Parameter) -> dict[str, Any]:
    given = parameter.options if isinstance(parameter, Choice) else [parameter.low, parameter.high]
    spec = {type(parameter).__name__.lower(): given}
    for field in fields(parameter):
        if field.kw_only and not same(getattr(parameter, field.name), field.default):
            spec[field.name] = getattr(parameter, field.name)
    return spec
