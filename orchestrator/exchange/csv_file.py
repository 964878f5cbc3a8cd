"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.exchange.columns import is_known, name_key
from orchestrator.exchange.export import from_cell
from orchestrator.exchange.sheet import Sheet, loosely
from orchestrator.storage.trial_rows import MAX_TRIALS

MAX_BYTES = 256 * 2**20
_MAX_PREAMBLE = 100  # rows that may stand above the header
_SEPARATORS = ",;\t| "
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?\s*", re.IGNORECASE)

IsColumn = Callable[[str], bool]  # says whether a cell names a column that the study knows


def read_sheet(file: Path, columns: Iterable[str], *, may_guess: bool = False) -> Sheet:
    """Reads the file's one table, below any title or comments.

    Its header has some of those columns. With `may_guess`, it may have none.
    """
    text = _text_of(file)
    found = _find_header(text, _among(columns))
    if may_guess:
        found = _with_all_columns(text, found or _find_header(text, _could_be_name))
    if found is None:
        wanted = "names its columns" if may_guess else "names the parameters and `value`"
        raise UserError(f"it has no header row that {wanted}")
    dialect, rows_above = found
    _check_quotes(text, dialect.separator)

    reader = _reader(text, dialect.separator)
    *preamble, header = islice(reader, rows_above + 1)
    for row, following in pairwise(preamble):
        if dialect.is_header(row) and _has_number(following):
            raise _second_header(reader.line_num)
    rows = _read_body(reader, header, dialect)
    return Sheet(dialect.separator, dialect.names(header), rows)


@dataclass(frozen=True)
class _Dialect:
    """Recognises headers among rows that were split at one separator."""

    separator: str
    is_column: IsColumn

    def names(self, row: list[str]) -> list[str]:
        """Reads a row as a header, without the `#` that NumPy puts before one."""
        cells = [from_cell(cell) for cell in row]
        if not cells:
            return cells
        if cells[0].startswith("#") and not self.is_column(cells[0]):
            cells[0] = cells[0].lstrip("# ") or cells[0]
        if cells[0] == "#" and self.separator == " ":
            return cells[1:]
        return cells

    def count_known(self, row: list[str]) -> int:
        return sum(self.is_column(name) for name in self.names(row))

    def is_header(self, row: list[str]) -> bool:
        return not _has_number(row) and self.count_known(row) > 1


def _text_of(file: Path) -> str:
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text. Save it as 'CSV UTF-8'") from None


def _reader(text: str, separator: str, *, strict: bool = False) -> Any:
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _among(columns: Iterable[str]) -> IsColumn:
    return partial(is_known, keys=set(map(name_key, columns)))


def _could_be_name(cell: str) -> bool:
    """A line that was split at the wrong separator leaves the right one in its cells."""
    return bool(re.fullmatch(r"[\s#]*[^\W\d][^,;\t|]*", cell))


def _with_all_columns(text: str, found: tuple[_Dialect, int] | None) -> tuple[_Dialect, int] | None:
    """A header that was found by a few names, or by its looks, is known by all its own from now."""
    if found is None:
        return None
    dialect, rows_above = found
    *_, header = islice(_reader(text, dialect.separator), rows_above + 1)
    names = [name for name in dialect.names(header) if name.strip()]
    return _Dialect(dialect.separator, _among(names)), rows_above


def _find_header(text: str, is_column: IsColumn) -> tuple[_Dialect, int] | None:
    """Returns the dialect, and how many rows stand above the header.

    The header is the first of the rows with the most known column names. `csv.Sniffer` cannot
    do this: titles and decimal commas mislead it.
    """
    most_known = 0
    best = None
    for separator in _SEPARATORS:
        if separator == " " and most_known > 1:  # or a title's words could pass for the header
            break
        dialect = _Dialect(separator, is_column)
        try:
            for index, row in enumerate(islice(_reader(text, separator), _MAX_PREAMBLE)):
                known = dialect.count_known(row)
                if known > most_known:
                    most_known = known
                    best = dialect, index
        except csv.Error:  # under the wrong separator, a field can be too long
            continue
    return best


def _check_quotes(text: str, separator: str) -> None:
    """Refuses a stray quote, which would swallow the rows after it."""
    if separator != " ":
        text = re.sub(r'" +', '"', text)  # a space after a closing quote does no harm
    reader = _reader(text, separator, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error as error:
        raise UserError(f"a quote after line {line} is misplaced or not closed: {error}") from None


def _read_body(reader: Any, header: list[str], dialect: _Dialect) -> dict[str, list[str]]:
    """Skips blank rows, and the repeated header of files that were joined."""
    loose_header = [loosely(cell) for cell in header]
    rows = {}
    for row in reader:
        if dialect.is_header(row):
            if [loosely(cell) for cell in row] != loose_header:
                raise _second_header(reader.line_num)
        elif row != header and any(map(str.strip, row)):
            rows[f"line {reader.line_num}"] = [from_cell(cell) for cell in row]
        if len(rows) > MAX_TRIALS:
            raise UserError(f"it has over {MAX_TRIALS:,} rows, which is the limit")
    return rows


def _second_header(line: int) -> UserError:
    return UserError(
        f"line {line} is a second header, with other columns. Save each table as a file of its own"
    )
