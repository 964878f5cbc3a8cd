"""Refuses a mistyped name, and suggests the one that was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from orchestrator.errors import UserError

_LISTED = 12  # known names in one message


def _by_lower_case(names: Iterable[str]) -> dict[str, str]:
    return {name.casefold(): name for name in names}


def nearest_name(name: object, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, if any is close."""
    names = _by_lower_case(known)
    matches = get_close_matches(str(name).casefold(), names, n=1, cutoff=0.5)
    return names[matches[0]] if matches else None


def unknown(what: str, name: object, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, with the nearest right one or else a list of them."""
    names = list(_by_lower_case(known).values())
    nearest = nearest_name(name, names)
    if nearest is not None:
        return UserError(f"unknown {what} {name!r}. Did you mean {nearest!r}?")
    listed = ", ".join(names[:_LISTED])
    if len(names) > _LISTED:
        listed += ", ..."
    return UserError(f"unknown {what} {name!r}. Known: {listed or 'none'}")


def one_of(what: str, name: Any, known: Iterable[str]) -> str:
    """The name, if it is a known one."""
    names = list(known)
    if name not in names:
        raise unknown(what, name, names)
    return str(name)
