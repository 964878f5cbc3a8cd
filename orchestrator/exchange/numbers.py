"""Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal

from orchestrator.errors import UserError

_SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_INFINITY = re.compile(r"([-+−]?)(?:\.?inf|infinity|∞|1e999)", re.IGNORECASE)
_ROUNDED_DIGITS = 6  # a spreadsheet shortens 2**64 to 1.84467E+19; a person writes 1e18
_SHORTENED_FROM = 1e11  # the size from which it does so
_PLAIN = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")
_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)(\{mark}\d*)?(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, other in _OTHER.items()
}


def _readings(cell: str) -> dict[str, str]:
    """The cell in Python's notation, under each decimal mark that makes it a number."""
    text = _SPACING.sub("", cell.strip())
    return {
        mark: text.replace(_OTHER[mark], "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def infinity(cell: str) -> float | None:
    """As Python, JSON, YAML or R writes it. None for any other cell."""
    found = _INFINITY.fullmatch(cell.strip())
    if not found:
        return None
    return -math.inf if found[1] in ("-", "−") else math.inf


def _number(text: str, whole: bool) -> int | float:
    """A whole number keeps every digit, also where pandas has written it with a decimal point."""
    if text.lstrip("+-").isdigit() and len(text) < 300:
        return int(text)
    value = float(text)
    least = _SHORTENED_FROM if whole else 2**53
    if not least <= abs(value) < math.inf:
        return value
    exact = Decimal(text)
    if exact != exact.to_integral_value() or ("e" in text.lower() and not whole):
        return value
    written = len(exact.as_tuple().digits)
    if _ROUNDED_DIGITS <= written <= exact.adjusted():
        raise UserError(
            f"{text!r} looks like a whole number that has lost its last digits. "
            "Write it out in full"
        )
    return int(exact)


class NumberReader:
    """Settles a cell like 1.234 by those of the file's cells that can be read in only one way.

    To read it as a thousand takes more evidence than to read it as a decimal: one stray cell
    must not multiply the others.
    """

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        self._shown, unclear, grouped = defaultdict[str, list[str]](list), Counter[str](), False
        for cell in (cell.translate(_PLAIN) for cell in cells):
            if len(found := _readings(cell)) == 1:
                self._shown[mark := next(iter(found))].append(cell)
                grouped |= _OTHER[mark] in cell
            elif len(set(found.values())) > 1:
                unclear["." if "." in cell else ","] += 1
        self._decimal = set(self._shown) or ({"."} if separator != ";" else set())
        points, commas = (len(self._shown[mark]) for mark in ".,")
        self._thousands, self._said = None, False
        if not commas and points >= max(unclear[","], 1 if grouped else 2):
            self._thousands = ","
        elif not points and commas > unclear["."] and (separator != "," or grouped):
            self._thousands = "."

    def __call__(self, cell: str, *, whole: bool = False) -> int | float | None:
        """None if it is no number. `whole` says that its column holds whole numbers."""
        cell = cell.translate(_PLAIN)
        found = _readings(cell)
        if len(set(found.values())) > 1:
            sign = "." if "." in cell else ","
            if self._decimal == {sign}:
                found = {sign: found[sign]}
            elif sign == self._thousands or (
                whole and (self._decimal == {_OTHER[sign]} or float(found[sign]) % 1)
            ):
                del found[sign]
                if not (whole or self._said):
                    self._said = True
                    note = "warm_start: by the file's other cells, %r is read as %s"
                    logging.getLogger("addbo").warning(note, cell, found[_OTHER[sign]])
            else:
                rival = "".join(
                    f", since the file has {c!r}" for c in self._shown[_OTHER[sign]][:1]
                )
                raise UserError(
                    f"{cell!r} could be {found['.']} or {found[',']}{rival}. "
                    "Save the file with decimal points and no thousands separators"
                )
        for text in found.values():
            return _number(text, whole)
        return None
