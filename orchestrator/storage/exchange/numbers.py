"""Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections.abc import Iterable

from orchestrator.errors import UserError

_SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)(\{mark}\d*)?(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


def _readings(cell: str) -> dict[str, str]:
    """The cell in Python's notation, under each decimal mark that makes it a number."""
    text = _SPACING.sub("", cell.strip().replace("−", "-"))
    return {
        mark: text.replace("," if mark == "." else ".", "").replace(mark, ".")
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


class NumberReader:
    """Takes a file's decimal mark from those of its cells that can be read in only one way."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        marks = {next(iter(found)) for cell in cells if len(found := _readings(cell)) == 1}
        self.mark = marks.pop() if len(marks) == 1 else None
        self.pointed = not marks and separator == ","  # so 1.234 is as Python would read it

    def __call__(self, cell: str) -> int | float | None:
        """None if it is no number."""
        found = _readings(cell)
        if len(set(found.values())) > 1:
            mark = self.mark or ("." if self.pointed and "," not in cell else None)
            if mark is None:
                raise UserError(
                    f"{cell!r} could be {found['.']} or {found[',']}. "
                    "Save the file with decimal points and no thousands separators"
                )
            found = {mark: found[mark]}
        for text in found.values():
            return int(text) if text.lstrip("+-").isdigit() and len(text) < 300 else float(text)
        return None
