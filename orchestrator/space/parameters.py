"""The kinds of parameter. A `Space` checks them, because it knows their names."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite, number, one_of, switch, whole
from orchestrator.space import units
from orchestrator.space.options import boxed, unboxed

MAX_PARAMETERS = 10_000
MAX_OPTIONS = 1_000
NO_DEFAULT: Any = ...  # None is an option like any other


@dataclass(frozen=True, kw_only=True, repr=False)
class _Common:
    size: int | None = None  # a vector of this many entries, which arrives as one array
    default: Any = NO_DEFAULT
    when: Mapping[str, Any] | None = None  # exists only if others have one of these values

    def __repr__(self) -> str:
        own = [(field, getattr(self, field.name)) for field in fields(self)]
        given = [repr(unboxed(value)) for field, value in own if not field.kw_only]
        given += [f"{f.name}={v!r}" for f, v in own if f.kw_only and repr(v) != repr(f.default)]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class Float(_Common):
    """A real number from `low` to `high`, both included."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    special: Any = NO_DEFAULT  # one more value, outside the range, such as -1 for automatic
    unit: str | None = None  # in which it is written; bounds like "10ms" set it


@dataclass(frozen=True, repr=False)
class Int(_Common):
    """One of `low`, `low + step`, ... up to `high`."""

    low: int
    high: int
    _: KW_ONLY
    log: bool = False
    step: int = 1
    special: Any = NO_DEFAULT
    unit: str | None = None


@dataclass(frozen=True, repr=False)
class Choice(_Common):
    """One of some strings, numbers, booleans, None, or tuples, lists and dicts of those."""

    options: Sequence[Any]
    _: KW_ONLY
    ordered: bool = False  # neighbours in the list are alike
    unit: str | None = None


Parameter = Float | Int | Choice


def plain(value: Any) -> Any:
    """NumPy's values and tuples as what JSON would read back."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(entry) for entry in value] if isinstance(value, list | tuple | range) else value


def as_text(value: Any) -> str:
    """A string as it is, a vector with commas, and anything else as JSON writes it."""
    if isinstance(value := plain(unboxed(value)), list):
        return ",".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def with_unit(parameter: Parameter | None, value: Any) -> str:
    """Like `as_text`, but 128MB for a size."""
    if parameter and parameter.unit and is_finite(value) and not is_special(parameter, value):
        return f"{units.count_of(value, parameter.unit)}{parameter.unit}"
    return as_text(value)


def is_special(parameter: Parameter, value: Any) -> bool:
    return (
        not isinstance(parameter, Choice)
        and parameter.special is not NO_DEFAULT
        and same(parameter.special, value)
    )


def as_json(what: str, value: Any) -> str:
    """NumPy's values count as Python's."""
    try:
        return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else float(v))
    except (TypeError, ValueError) as error:
        raise UserError(f"{what} must be numbers, text, lists and mappings: {error}") from None


def same(a: Any, b: Any) -> bool:
    """Equality under which True is not 1."""
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def count(parameter: Parameter) -> int | None:
    """How many values one entry can take; None for a continuum."""
    if isinstance(parameter, Choice):
        return len(parameter.options)
    if isinstance(parameter, Int):
        return (parameter.high - parameter.low) // parameter.step + 1
    if parameter.step is None:
        return 1 if parameter.low == parameter.high else None
    low, high, step = (Fraction(str(v)) for v in (parameter.low, parameter.high, parameter.step))
    return int((high - low) / step + Fraction(1, 10**9)) + 1


def level(parameter: Parameter, index: int) -> Any:
    """A discrete parameter's value at that place. Decimal steps give decimal values."""
    if isinstance(parameter, Choice):
        return parameter.options[index]
    if isinstance(parameter, Int):
        return parameter.low + index * parameter.step
    exact = Fraction(str(parameter.low)) + index * Fraction(str(parameter.step or 0))
    return min(float(exact), parameter.high)


def index_of(parameter: Parameter, value: Any) -> int:
    if not isinstance(parameter, Choice):
        return round((Fraction(value) - Fraction(parameter.low)) / Fraction(parameter.step or 1))
    for alike in (
        same,
        lambda a, b: isinstance(a, dict) and plain(unboxed(a)) == plain(unboxed(b)),
    ):
        for index, option in enumerate(parameter.options):  # JSON turns a tuple into a list
            if alike(option, value if isinstance(value, str | int | float) else _stored(value)):
                return index
    raise UserError(f"{value!r} is not one of {unboxed(list(parameter.options))}")


def _stored(value: Any) -> Any:
    with suppress(UserError):
        return boxed(value.tolist() if isinstance(value, np.ndarray) else value)
    return NO_DEFAULT


def member(parameter: Parameter, value: Any) -> Any:
    """The value in the parameter's own type, or an error if the parameter cannot take it."""
    if is_special(parameter, plain(value)):
        return parameter.special  # type: ignore[union-attr]
    value = units.amount(value) if parameter.unit else value
    if isinstance(parameter, Choice):
        return parameter.options[index_of(parameter, value)]
    value = plain(value)
    value = (whole if isinstance(parameter, Int) else number)("the value", value)
    if not parameter.low <= value <= parameter.high:
        own, low, high = (with_unit(parameter, v) for v in (value, parameter.low, parameter.high))
        raise UserError(f"{own} is outside [{low}, {high}]")
    if parameter.step is None:
        return value
    nearest = level(parameter, index_of(parameter, value))
    if abs(nearest - value) > 1e-6 * parameter.step * isinstance(parameter, Float):
        raise UserError(f"{value!r} is not {parameter.low} plus a multiple of {parameter.step}")
    return nearest


def checked(parameter: Parameter) -> Parameter:
    """The parameter with its fields in plain types, or an error."""
    if isinstance(parameter, Choice):
        parameter = replace(
            parameter,
            options=_checked_options(parameter.options),
            ordered=switch("ordered", parameter.ordered),
        )
    elif isinstance(parameter, Float | Int):
        parameter = _checked_range(_in_base_units(parameter))
    else:
        raise UserError(f"expected a Float, an Int or a Choice, not {parameter!r}")
    size, default, when = parameter.size, parameter.default, parameter.when
    default = plain(default) if size else default
    if parameter.unit is not None:
        one_of("unit", parameter.unit, units.UNITS)
    if (
        size
        and isinstance(parameter, Choice)
        and any(isinstance(o, dict) for o in parameter.options)
    ):
        raise UserError("a vector's options must be single values")
    if size is not None:
        size = whole("size", size, 1, MAX_PARAMETERS)
    if default is not NO_DEFAULT:
        entries = default if size and isinstance(default, list) else [default] * (size or 1)
        if len(entries) != (size or 1):
            raise UserError(f"the default has {len(entries)} entries, not {size}")
        try:
            entries = [member(parameter, entry) for entry in entries]
        except UserError as error:
            raise UserError(f"bad default: {error}") from None
        default = entries if size else entries[0]
    if when is not None:
        if not isinstance(when, Mapping):
            raise UserError(f"`when` maps other parameters to their values, but is {when!r}")
        when = {k: v if isinstance(v := plain(when[k]), list) else [v] for k in when} or None
    return replace(parameter, size=size, default=default, when=when)


def _checked_options(options: Any) -> list[Any]:
    options = (
        list(options)
        if isinstance(options, tuple | range | np.ndarray) and np.iterable(options)
        else options
    )
    if not isinstance(options, list) or not 0 < len(options) <= MAX_OPTIONS:
        raise UserError(f"a choice needs a list of 1 to {MAX_OPTIONS:,} options")
    options = list(map(boxed, options))
    for index, option in enumerate(options):
        if any(same(option, earlier) for earlier in options[:index]):
            raise UserError(f"the option {option!r} is repeated")
    return options


def _in_base_units(parameter: Float | Int) -> Float | Int:
    """Its values are the whole numbers of the smallest unit that it was written with."""
    given: Any = {name: getattr(parameter, name) for name in ("low", "high", "step", "default")}
    if not (used := list(filter(None, map(units.unit_of, given.values())))):
        return parameter
    unit = min(used, key=units.UNITS.__getitem__)
    unitless = [v for v in (parameter.low, parameter.high) if v != 0 and not units.unit_of(v)]
    if unitless or len(set(map(units.is_size, used))) > 1:
        raise UserError(
            f"both bounds need units of one kind, not {parameter.low}, {parameter.high}"
        )
    if not units.unit_of(parameter.step):
        given["step"] = f"{parameter.step or 1}{unit}"
    given = {name: units.amount(value) for name, value in given.items()}
    kind: Any = Int if units.is_size(unit) else Float
    return kind(**vars(parameter) | given | {"unit": unit})


def _checked_range(parameter: Float | Int) -> Float | Int:
    read: Any = whole if isinstance(parameter, Int) else number
    low, high = read("the lower bound", parameter.low), read("the upper bound", parameter.high)
    step = None if parameter.step is None and read is number else read("step", parameter.step)
    if low > high:
        raise UserError(f"the lower bound {low} is above the upper bound {high}")
    if not isinstance(parameter.log, bool):
        raise UserError(f"log must be true or false, not {parameter.log!r}")
    if parameter.log and low <= 0:
        raise UserError(f"a log scale needs a lower bound above 0, not {low}")
    if step is not None and step <= 0:
        raise UserError(f"step must be above 0, not {step}")
    special = parameter.special if parameter.special is NO_DEFAULT else boxed(parameter.special)
    if isinstance(special, dict) or (is_finite(special) and low <= special <= high):
        raise UserError(f"`special` must be one value outside the range, not {unboxed(special)!r}")
    if special is not NO_DEFAULT and low == high:
        raise UserError("a range of one value with a `special` one is a choice")
    return replace(parameter, low=low, high=high, step=step, special=special)  # type: ignore[arg-type]
