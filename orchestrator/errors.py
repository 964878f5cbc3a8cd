"""Errors that are the user's to act on. The command line shows them without a traceback."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Real
from typing import Any


class UserError(ValueError):
    """Bad input, or a file or service that cannot be used."""


class SpaceExhausted(Exception):
    """Every point of a finite space has been tried."""


def nearest_name(name: object, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, if any is close."""
    names = {option.casefold(): option for option in known}
    matches = get_close_matches(str(name).casefold(), names, n=1, cutoff=0.5)
    return names[matches[0]] if matches else None


def unknown(what: str, name: object, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, with the nearest right one."""
    names = {option.casefold(): option for option in known}
    nearest = nearest_name(name, names.values())
    if nearest is not None:
        return UserError(f"unknown {what} {name!r}. Did you mean {nearest!r}?")
    listed = ", ".join(list(names.values())[:12]) + (", ..." if len(names) > 12 else "")
    return UserError(f"unknown {what} {name!r}. Known: {listed or 'none'}")


def one_of(what: str, name: Any, known: Iterable[str]) -> str:
    if name not in (names := list(known)):
        raise unknown(what, name, names)
    return str(name)


def is_finite(value: Any) -> bool:
    if type(value) is float:  # the usual case, and far quicker than asking `Real`
        return math.isfinite(value)
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # an int beyond any float
        return False


def number(what: str, value: Any, least: float = -math.inf) -> float:
    """The value as a finite float, or an error that names it."""
    if not is_finite(value):
        raise UserError(f"{what} must be a finite number, not {value!r}")
    if float(value) < least:
        raise UserError(f"{what} must be at least {least:g}, not {value!r}")
    return float(value)


def whole(what: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    """The value as an int, or an error that names it."""
    if not is_finite(value) or number(what, value, least) % 1:
        raise UserError(f"{what} must be a whole number, not {value!r}")
    if int(value) > most:
        raise UserError(f"{what} must be at most {most:,.0f}, not {value!r}")
    return int(value)


def switch(what: str, value: Any) -> bool:
    """True or false, however a config spells them."""
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0", "none"):
        raise UserError(f"{what} must be true or false, not {value!r}")
    return word in ("true", "yes", "on", "1")


def printable(text: str) -> str:
    """Without a terminal's escape sequences and control characters, but for tabs and line feeds."""
    text = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", text.replace("\r\n", "\n"))
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UserError(f"this needs more packages. In addbo's folder: pip install '.[{extra}]'")
