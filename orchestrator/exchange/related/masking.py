"""Keeps the secrets in a source's rows out of what is stored of it."""

from dataclasses import replace
from typing import Any

from orchestrator.exchange.numbers import is_number
from orchestrator.exchange.related.past import Past
from orchestrator.exchange.sheet import Sheet
from orchestrator.secrecy import urls, variables
from orchestrator.secrecy.literals import Literals
from orchestrator.secrecy.references import each_text


class Masker:
    """It looks at each distinct text once, since a column repeats few."""

    def __init__(self) -> None:
        self._mask = variables.mask()
        self._seen: dict[tuple[str, str], str] = {}

    def __call__(self, name: str, value: Any) -> Any:
        """A value of the parameter or column of that name."""
        if isinstance(value, dict):
            return each_text(value, lambda text, _: self(name, text))
        if not isinstance(value, str):
            return value
        if (name, value) not in self._seen:
            text = Literals().in_text(urls.without_password(value), name)
            self._seen[name, value] = self._mask.text(text)
        return self._seen[name, value]


def masked(contents: Sheet | Past) -> Sheet | Past:
    """The whole of a source, for one who must hold it until the space is known."""
    mask = Masker()
    if isinstance(contents, Past):
        params = {
            where: {axis: mask(axis, value) for axis, value in row.items()}
            for where, row in contents.params.items()
        }
        return replace(contents, params=params)

    names = dict(enumerate(contents.header))
    rows = {
        where: [
            cell if is_number(cell) else mask(names.get(place, ""), cell)
            for place, cell in enumerate(row)
        ]
        for where, row in contents.rows.items()
    }
    return replace(contents, rows=rows)
