"""Translates the values of one of a source's parameters into those of today's."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

from orchestrator.errors import UserError
from orchestrator.exchange.cells import typed
from orchestrator.exchange.numbers import NumberReader
from orchestrator.inputs.values import is_finite
from orchestrator.space import units
from orchestrator.space.parameters import (
    NO_DEFAULT,
    Choice,
    Parameter,
    as_text,
    is_special,
    member,
    misfit,
    same,
)

UNUSABLE = NO_DEFAULT  # stands for a value that has no place on today's axis
_SAMPLE = 50  # numbers that settle which unit they are in


@dataclass(frozen=True)
class Translation:
    parameter: Parameter  # today's
    special: Any = NO_DEFAULT  # the source's
    factor: Fraction = Fraction(1)  # on its bare numbers
    remark: str = ""  # on that, for people

    @classmethod
    def of(
        cls, parameter: Parameter, values: Iterable[Any], unit: str | None, special: Any
    ) -> "Translation":
        """`unit` is the source's. Where just one side has a unit, today's range settles the other.

        A bare 128 for a range from 64MB to 8GB is 128MB, and 134217728 is so many bytes.
        """
        if parameter.unit and not unit:
            base = "bytes" if units.is_size(parameter.unit) else "seconds"
            readings = [
                cls(parameter, special, Fraction(1), f"its numbers are taken as {base}"),
                cls(
                    parameter,
                    special,
                    units.UNITS[parameter.unit],
                    f"its numbers are taken as {parameter.unit}",
                ),
            ]
        elif unit and not parameter.unit:
            base = "bytes" if units.is_size(unit) else "seconds"
            readings = [
                cls(
                    parameter,
                    special,
                    1 / units.UNITS[unit],
                    f"today's numbers are taken as {unit}",
                ),
                cls(parameter, special, Fraction(1), f"today's numbers are taken as {base}"),
            ]
        else:
            return cls(parameter, special)
        numbers = list(islice(filter(is_finite, map(_as_number, values)), _SAMPLE))
        if not numbers:
            return cls(parameter, special)
        return max(readings, key=lambda reading: reading._fit(numbers))

    def _fit(self, numbers: list[float]) -> tuple[int, int]:
        """How many of them today's parameter could take, and how many lie within its range."""
        parameter = self.parameter
        values = [value for value in map(self, numbers) if is_finite(value)]
        valid = sum(not misfit(parameter, value) for value in values)
        if isinstance(parameter, Choice):
            return valid, 0
        return valid, sum(parameter.low <= value <= parameter.high for value in values)

    def __call__(self, value: Any) -> Any:
        """A number outside the range stays, and so does an option that is gone."""
        parameter = self.parameter
        if is_special(parameter, value):
            return value
        if isinstance(parameter, Choice):
            return self._option(parameter, value)
        if self.special is not NO_DEFAULT and same(value, self.special):
            return UNUSABLE if misfit(parameter, value) else value
        if isinstance(value, str):
            value = typed(parameter, value)
            if is_special(parameter, value):
                return value
        amount = self._amount(value)
        return amount if is_finite(amount) else UNUSABLE

    def _option(self, choice: Choice, value: Any) -> Any:
        if choice.unit or self.factor != 1:
            value = self._amount(_as_number(value))
        if value is UNUSABLE:
            return value
        try:
            return member(choice, value)
        except UserError:  # it may be spelled in another way, like "on" for True
            spelled = typed(choice, as_text(value))
        return _as_number(value) if misfit(choice, spelled) else member(choice, spelled)

    def _amount(self, value: Any) -> Any:
        """In today's terms, from a bare number or from a text like 128MB."""
        if is_finite(value):
            return value if self.factor == 1 else float(Fraction(str(value)) * self.factor)
        if not self.parameter.unit:
            return value
        try:
            unit = units.unit_of(value)
        except UserError:
            return UNUSABLE
        if unit and not measure_alike(unit, self.parameter.unit):
            return UNUSABLE
        return units.amount(value)


def measure_alike(first: str | None, second: str | None) -> bool:
    """False only for a size and a duration."""
    return not (first and second) or units.is_size(first) == units.is_size(second)


def _as_number(value: Any) -> Any:
    """The number that a text spells. Anything else stays as it is."""
    if not isinstance(value, str) or "," in value:
        return value
    number = NumberReader([], ",")(value)
    return number if is_finite(number) else value
