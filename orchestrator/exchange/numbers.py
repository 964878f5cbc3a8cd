"""Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from orchestrator.errors import UserError

_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_INFINITY = re.compile(r"([-+−]?)(?:\.?inf|infinity|∞|1e999)", re.IGNORECASE)
_ROUNDED_DIGITS = 6  # a spreadsheet shortens 2**64 to 1.84467E+19; a person writes 1e18
_SHORTENED_FROM = 1e11  # the size from which it does so
_MAX_DIGITS = 300  # of a whole number, so that a float can hold it
_TO_ASCII = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
_OTHER_MARK = {".": ",", ",": "."}
# What a number looks like under each decimal mark. The other mark may then group its thousands.
_FORMS = {
    decimal: re.compile(
        rf"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}(\{grouping}\d{{3}})+|\d*)(\{decimal}\d*)?(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, grouping in _OTHER_MARK.items()
}
log = logging.getLogger("addbo")


def infinity(cell: str) -> float | None:
    """Reads infinity as Python, JSON, YAML or R writes it. Any other cell gives None."""
    found = _INFINITY.fullmatch(cell.strip())
    if not found:
        return None
    return -math.inf if found[1] in ("-", "−") else math.inf


def is_number(cell: str) -> bool:
    """Whether it is one under either decimal mark."""
    return bool(_readings(cell.translate(_TO_ASCII)))


class NumberReader:
    """Settles a cell like 1.234 by those of the file's cells that can be read in only one way.

    To read it as a thousand takes more evidence than to read it as a decimal: one stray cell
    must not multiply the others.
    """

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        # For each mark, the cells that prove it to be the decimal mark.
        self._proofs: dict[str, list[str]] = {".": [], ",": []}
        self._ambiguous = Counter[str]()  # how many cells have each mark and two readings
        self._has_grouping = False  # whether a proof has grouped thousands too
        for cell in cells:
            self._observe(cell.translate(_TO_ASCII))

        self._decimal_marks = {mark for mark, proofs in self._proofs.items() if proofs}
        if not self._decimal_marks and separator != ";":
            self._decimal_marks = {"."}
        self._thousands_mark = self._proven_thousands_mark(separator)
        self._has_warned = False

    def __call__(self, cell: str, *, whole: bool = False) -> int | float | None:
        """Returns None if it is no number. `whole` says that its column holds whole numbers."""
        cell = cell.translate(_TO_ASCII)
        readings = _readings(cell)
        if not readings:
            return None
        if _is_ambiguous(readings):
            text = self._settle(cell, readings, whole=whole)
        else:
            text = next(iter(readings.values()))
        return _parse(text, whole=whole)

    def _observe(self, cell: str) -> None:
        readings = _readings(cell)
        if len(readings) == 1:
            (mark,) = readings
            self._proofs[mark].append(cell)
            if _OTHER_MARK[mark] in cell:
                self._has_grouping = True
        elif _is_ambiguous(readings):
            self._ambiguous[_mark_in(cell)] += 1

    def _proven_thousands_mark(self, separator: str) -> str | None:
        points = len(self._proofs["."])
        commas = len(self._proofs[","])
        least_points = 1 if self._has_grouping else 2
        if not commas and points >= max(self._ambiguous[","], least_points):
            return ","
        may_use_decimal_commas = separator != "," or self._has_grouping
        if not points and commas > self._ambiguous["."] and may_use_decimal_commas:
            return "."
        return None

    def _settle(self, cell: str, readings: dict[str, str], *, whole: bool) -> str:
        """Chooses between a cell's two readings, or refuses to guess."""
        mark = _mark_in(cell)
        other = _OTHER_MARK[mark]
        as_decimal = readings[mark]
        as_thousands = readings[other]
        if self._decimal_marks == {mark}:
            return as_decimal
        if mark == self._thousands_mark:
            if not whole:
                self._warn_once(cell, as_thousands)
            return as_thousands
        if whole and (self._decimal_marks == {other} or not float(as_decimal).is_integer()):
            return as_thousands

        problem = f"{cell!r} could be {readings['.']} or {readings[',']}"
        if self._proofs[other]:
            problem += f", since the file has {self._proofs[other][0]!r}"
        raise UserError(f"{problem}. Save the file with decimal points and no thousands separators")

    def _warn_once(self, cell: str, reading: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("by the file's other cells, %r is read as %s", cell, reading)


def _readings(cell: str) -> dict[str, str]:
    """Gives the cell in Python's notation, under each decimal mark that makes it a number."""
    text = _SPACED_THOUSANDS.sub("", cell.strip())
    return {
        mark: text.replace(_OTHER_MARK[mark], "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def _is_ambiguous(readings: dict[str, str]) -> bool:
    return len(set(readings.values())) > 1


def _mark_in(cell: str) -> str:
    """An ambiguous cell has exactly one mark."""
    return "." if "." in cell else ","


def _parse(text: str, *, whole: bool) -> int | float:
    """A whole number keeps every digit, also where pandas has written it with a decimal point."""
    if text.lstrip("+-").isdigit() and len(text) < _MAX_DIGITS:
        return int(text)
    value = float(text)
    may_lose_digits_from = _SHORTENED_FROM if whole else 2**53
    if not may_lose_digits_from <= abs(value) < math.inf:
        return value

    exact = Decimal(text)
    is_meant_as_float = "e" in text.lower() and not whole
    if is_meant_as_float or exact != exact.to_integral_value():
        return value
    digits_written = len(exact.as_tuple().digits)
    if _ROUNDED_DIGITS <= digits_written <= exact.adjusted():
        raise UserError(
            f"{text!r} looks like a whole number that has lost its last digits. "
            "Write it out in full"
        )
    return int(exact)
