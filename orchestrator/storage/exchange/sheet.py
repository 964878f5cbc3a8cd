"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.storage.exchange.table import from_cell
from orchestrator.storage.ledger import MAX_TRIALS

MAX_BYTES = 256 * 2**20
_PREAMBLE = 100  # rows that may stand above the header


def loosely(text: str) -> str:
    """The same for `Learning Rate` and `learning_rate`."""
    return re.sub(r"[\s_-]+", " ", text.strip()).casefold()


@dataclass(frozen=True)
class Sheet:
    separator: str
    header: list[str]
    rows: dict[int, list[str]]  # by line number


def read_sheet(file: Path, is_column: Callable[[str], bool]) -> Sheet:
    """The header is the first of the rows with the most known column names."""
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("it is not UTF-8 text. Save it as 'CSV UTF-8'") from None

    def reader(separator: str, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
        stream = io.StringIO(text, newline="")
        return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)

    known, separator, skipped = 0, ",", 0
    for candidate in ",;\t|":
        try:
            for index, row in enumerate(islice(reader(candidate), _PREAMBLE)):
                if (count := sum(is_column(from_cell(cell)) for cell in row)) > known:
                    known, separator, skipped = count, candidate, index
        except csv.Error:  # under the wrong separator, a field can be any length
            continue
    if not known:
        raise UserError("it has no header row that names the parameters and `value`")
    lines, rows, line = reader(separator, strict=True), {}, 0
    try:
        header = next(islice(lines, skipped, None))
        for row in lines:
            line = lines.line_num
            if row != header and any(cell.strip() for cell in row):
                rows[line] = list(map(from_cell, row))
            if len(rows) > MAX_TRIALS:
                raise UserError(f"it has over {MAX_TRIALS:,} rows, which is the limit")
    except csv.Error as error:
        raise UserError(f"a quote after line {line} is misplaced or not closed: {error}") from None
    return Sheet(separator, list(map(from_cell, header)), rows)
