"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

from orchestrator.errors import UserError
from orchestrator.exchange.table import from_cell
from orchestrator.storage.trial_rows import MAX_TRIALS

MAX_BYTES = 256 * 2**20
_PREAMBLE = 100  # rows that may stand above the header
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?\s*", re.IGNORECASE)


def loosely(text: str) -> str:
    """The same for `Learning Rate` and `learning_rate`, and however an accent is encoded."""
    return re.sub(r"[\s_-]+", " ", normalize("NFKC", text).strip()).casefold()


@dataclass(frozen=True)
class Sheet:
    separator: str
    header: list[str]
    rows: dict[str, list[str]]  # by where they are, like `line 3`

    @classmethod
    def of(cls, records: dict[str, dict[str, str]]) -> "Sheet":
        header = list(dict.fromkeys(key for record in records.values() for key in record))
        return cls(
            "\t",
            header,
            {where: [own.get(k, "") for k in header] for where, own in records.items()},
        )


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


def _check_quotes(text: str, separator: str) -> None:
    """A space after a closing quote does no harm."""
    lines, line = (
        _reader(re.sub(r'" +', '"', text) if separator != " " else text, separator, strict=True),
        0,
    )
    try:
        for _ in lines:
            line = lines.line_num
    except csv.Error as error:
        raise UserError(f"a quote after line {line} is misplaced or not closed: {error}") from None


def read_sheet(file: Path, is_column: Callable[[str], bool]) -> Sheet:
    """The header is the first of the rows with the most known column names."""
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text. Save it as 'CSV UTF-8'") from None

    def names(row: list[str]) -> list[str]:
        """NumPy writes its header as a comment."""
        cells = list(map(from_cell, row))
        if cells and cells[0].startswith("#") and not is_column(cells[0]):
            cells[0] = cells[0].lstrip("# ") or cells[0]
        return cells[cells[:1] == ["#"] and separator == " " :]

    known, separator, skipped = 0, ",", 0
    for candidate in ",;\t| ":
        if candidate == " " and known > 1:  # a title's words are no header
            break
        try:
            for index, row in enumerate(islice(_reader(text, candidate), _PREAMBLE)):
                if (count := sum(map(is_column, names(row)))) > known:
                    known, separator, skipped = count, candidate, index
        except csv.Error:  # under the wrong separator, a field can be any length
            continue
    if not known:
        raise UserError("it has no header row that names the parameters and `value`")
    _check_quotes(text, separator)
    lines, rows = _reader(text, separator), {}
    *above, header = islice(lines, skipped + 1)

    def is_header(row: list[str]) -> bool:
        return not any(map(_NUMBER.fullmatch, row)) and sum(map(is_column, names(row))) > 1

    def second_header() -> UserError:
        return UserError(
            f"line {lines.line_num} is a second header, with other columns. "
            "Save each table as a file of its own"
        )

    if any(is_header(a) and any(map(_NUMBER.fullmatch, b)) for a, b in pairwise(above)):
        raise second_header()
    for row in lines:
        if is_header(row):
            if list(map(loosely, row)) != list(map(loosely, header)):
                raise second_header()
        elif row != header and any(cell.strip() for cell in row):
            rows[f"line {lines.line_num}"] = list(map(from_cell, row))
        if len(rows) > MAX_TRIALS:
            raise UserError(f"it has over {MAX_TRIALS:,} rows, which is the limit")
    return Sheet(separator, names(header), rows)
