"""The types of single settings. Text is never taken for a number, and neither is `true`."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.config.section import UnknownName
from orchestrator.inputs.values import is_finite
from orchestrator.space import units


def _as_int(given: Any) -> Any:
    """1e3 and NumPy's integers are whole numbers too."""
    return int(given) if is_finite(given) and given % 1 == 0 else given


def _as_seconds(given: Any) -> Any:
    if isinstance(given, timedelta):
        return given.total_seconds()
    if not isinstance(given, str):
        return given
    seconds = units.seconds_in(given)
    if seconds is None:
        raise ValueError(f"must be seconds or a time like 15m or 48h, not {given!r}")
    return seconds


def _none_as_false(given: Any) -> Any:
    return False if str(given).lower() == "none" else given


def _as_name(given: Any) -> str | None:
    return None if given in (None, "") else str(given)


def _as_list(given: Any) -> Any:
    if not given:
        return []
    return given if isinstance(given, list | tuple) else [given]


def _as_sources(given: Any) -> list[str]:
    entries = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(entry, dict | list | bool) for entry in entries):
        raise ValueError("must be a path or an address, or a list of them, like [runs/staging]")
    return [str(entry) for entry in entries if entry not in (None, "")]


def among(options: Iterable[str]) -> BeforeValidator:
    """Refuses any other value, and names the nearest option."""
    known = list(map(str, options))

    def check(given: Any) -> Any:
        if given not in known:
            raise UnknownName(given, known)
        return given

    return BeforeValidator(check)


Whole = Annotated[int, Field(strict=True), BeforeValidator(_as_int)]
Count = Annotated[Whole, Field(ge=1)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Seconds = Annotated[Number, Field(ge=1e-3), BeforeValidator(_as_seconds)]
Switch = Annotated[bool, BeforeValidator(_none_as_false)]
Name = Annotated[str | None, BeforeValidator(_as_name)]  # YAML may have read it as a number
Sources = Annotated[list[str], BeforeValidator(_as_sources)]

ONE_OR_MANY = BeforeValidator(_as_list)  # a single entry needs no brackets
EMPTY_IF_NULL = BeforeValidator(lambda given: given or {})
