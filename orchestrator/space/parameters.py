"""The kinds of parameter. A `Space` checks them, because it knows their names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from orchestrator.errors import UserError, number, one_of, whole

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
        given = [repr(value) for field, value in own if not field.kw_only]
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


@dataclass(frozen=True, repr=False)
class Int(_Common):
    """One of `low`, `low + step`, ... up to `high`."""

    low: int
    high: int
    _: KW_ONLY
    log: bool = False
    step: int = 1


@dataclass(frozen=True, repr=False)
class Choice(_Common):
    """One of some strings, numbers, booleans or None, in no order."""

    options: Sequence[Any]


Parameter = Float | Int | Choice
_KINDS: dict[str, type[Parameter]] = {"float": Float, "int": Int, "choice": Choice}


def plain(value: Any) -> Any:
    """NumPy's values and tuples as what JSON would read back."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(entry) for entry in value] if isinstance(value, list | tuple | range) else value


def as_text(value: Any) -> str:
    """A string as it is, a vector with commas, and anything else as JSON writes it."""
    if isinstance(value := plain(value), list):
        return ",".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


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
    for index, option in enumerate(parameter.options):
        if same(option, value):
            return index
    raise UserError(f"{value!r} is not one of {list(parameter.options)}")


def member(parameter: Parameter, value: Any) -> Any:
    """The value in the parameter's own type, or an error if the parameter cannot take it."""
    value = plain(value)
    if isinstance(parameter, Choice):
        return parameter.options[index_of(parameter, value)]
    value = (whole if isinstance(parameter, Int) else number)("the value", value)
    if not parameter.low <= value <= parameter.high:
        raise UserError(f"{value!r} is outside [{parameter.low}, {parameter.high}]")
    if parameter.step is None:
        return value
    nearest = level(parameter, index_of(parameter, value))
    if abs(nearest - value) > 1e-6 * parameter.step * isinstance(parameter, Float):
        raise UserError(f"{value!r} is not {parameter.low} plus a multiple of {parameter.step}")
    return nearest


def checked(parameter: Parameter) -> Parameter:
    """The parameter with its fields in plain types, or an error."""
    if isinstance(parameter, Choice):
        parameter = replace(parameter, options=_checked_options(plain(parameter.options)))
    elif isinstance(parameter, Float | Int):
        parameter = _checked_range(parameter)
    else:
        raise UserError(f"expected a Float, an Int or a Choice, not {parameter!r}")
    size, default, when = parameter.size, plain(parameter.default), parameter.when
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
    if not isinstance(options, list) or not 0 < len(options) <= MAX_OPTIONS:
        raise UserError(f"a choice needs a list of 1 to {MAX_OPTIONS:,} options")
    for index, option in enumerate(options):
        if not isinstance(option, str | bool | None):
            number("an option that is not a string, a boolean or null", option)
        if any(same(option, earlier) for earlier in options[:index]):
            raise UserError(f"the option {option!r} is repeated")
    return options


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
    return replace(parameter, low=low, high=high, step=step)  # type: ignore[arg-type]


def from_spec(spec: Any) -> Parameter:
    """Reads the form used in YAML and in study files, such as `{float: [0, 1], log: true}`."""
    if not isinstance(spec, Mapping):
        raise UserError(f"expected Float(0, 1) or, in YAML, {{float: [0, 1]}}; not {spec!r}")
    kinds = [key for key in spec if key in _KINDS]
    if len(kinds) != 1:
        for key in spec:
            one_of("key", key, [*_KINDS, "log", "step", "size", "default", "when"])
        raise UserError("give exactly one of float, int and choice")
    kind, options = _KINDS[kinds[0]], dict(spec)
    given = options.pop(kinds[0])
    for key in options:
        one_of(f"{kinds[0]} key", key, (field.name for field in fields(kind) if field.kw_only))
    if kind is Choice:
        return Choice(given, **options)
    if not isinstance(given, list) or len(given) != 2:
        raise UserError(f"{kinds[0]} takes [low, high], not {given!r}")
    return kind(*given, **options)


def to_spec(parameter: Parameter) -> dict[str, Any]:
    given = parameter.options if isinstance(parameter, Choice) else [parameter.low, parameter.high]
    spec = {type(parameter).__name__.lower(): given}
    for field in fields(parameter):
        if field.kw_only and getattr(parameter, field.name) != field.default:
            spec[field.name] = getattr(parameter, field.name)
    return spec
