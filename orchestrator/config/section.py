"""The base of every group of settings, which puts pydantic's errors into the user's terms."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown

_NOT_A_MAPPING = "must hold keys, but is {given}"
_NOT_A_NUMBER = "must be a finite number, not {given}"
_NOT_A_SWITCH = "must be true or false, not {given}"
# What follows the key in a message, by the type of pydantic's error.
_COMPLAINTS = {
    "bool_parsing": _NOT_A_SWITCH,
    "bool_type": _NOT_A_SWITCH,
    "dict_type": _NOT_A_MAPPING,
    "finite_number": _NOT_A_NUMBER,
    "float_type": _NOT_A_NUMBER,
    "greater_than": "must be above {gt:g}, not {given}",
    "greater_than_equal": "must be at least {ge:g}, not {given}",
    "int_type": "must be a whole number, not {given}",
    "less_than_equal": "must be at most {le:,.0f}, not {given}",
    "list_type": "must be a list, not {given}",
    "missing": "is missing",
    "model_type": _NOT_A_MAPPING,
    "string_type": "must be text, not {given}",
    "value_error": "{error}",
}


class UnknownName(ValueError):
    """A validator raises this for a value that is none of the known ones."""

    def __init__(self, name: object, known: Iterable[str]) -> None:
        self.name = name
        self.known = list(known)

    def explained(self, key: str) -> UserError:
        return unknown(key, self.name, self.known)


class _UnknownKey(UnknownName):
    def explained(self, key: str) -> UserError:
        prefix = f"{key}." if key else ""
        return unknown("key", f"{prefix}{self.name}", [prefix + name for name in self.known])


class Section(BaseModel):
    """Settings that cannot change once they are checked.

    A validator raises `ValueError` with the words that follow the key, such as "must be even", or
    `UserError` with a whole message.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def checked(cls, given: Any, *, at: str = "", names: Mapping[str, str] | None = None) -> Self:
        """Checks the settings, and raises `UserError` for the first fault.

        `at` is the key that they stand under. `names` has the user's name for each dotted key that
        this way in calls something else, such as {"budget.trials": "n_trials"}.
        """
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            fault = invalid.errors()[0]
        key = ".".join(map(str, [at, *fault["loc"]])).removeprefix(".")
        raise _explained(fault, (names or {}).get(key, key))

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        """pydantic's own refusal would not say which keys there are."""
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise _UnknownKey(key, cls.model_fields)
        return given


def _explained(fault: ErrorDetails, key: str) -> UserError:
    context = fault.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, UserError):
        return cause
    if isinstance(cause, UnknownName):
        return cause.explained(key)
    if complaint := _COMPLAINTS.get(fault["type"]):
        given = f"{fault['input']!r:.100}"
        return UserError(f"{key} {complaint.format(given=given, **context)}")
    return UserError(f"{key}: {fault['msg']}")
