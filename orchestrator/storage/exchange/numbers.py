"""Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from orchestrator.errors import UserError

_SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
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
    text = _SPACING.sub("", cell.strip().replace("−", "-"))
    return {
        mark: text.replace(_OTHER[mark], "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


class NumberReader:
    """Settles a cell like 1.234 by those of the file's cells that can be read in only one way.

    To read it as a thousand takes more evidence than to read it as a decimal: one stray cell
    must not multiply the others.
    """

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        self._shown, unclear, grouped = defaultdict[str, list[str]](list), Counter[str](), False
        for cell in cells:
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
            return int(text) if text.lstrip("+-").isdigit() and len(text) < 300 else float(text)
        return None
