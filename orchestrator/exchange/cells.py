"""Reads a parameter's value from the text of a cell."""

import re
from typing import Any

from orchestrator.engine.spelling import option_typed_as
from orchestrator.exchange.numbers import NumberReader, infinity
from orchestrator.exchange.sheet import loosely
from orchestrator.exchange.table import option_text
from orchestrator.inputs.values import is_finite
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import NO_DEFAULT, Choice, Float, Int, Parameter, as_text
from orchestrator.space.units import QUANTITY

ABSENT = {"", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}  # ways to write no value
NO_VALUE = NO_DEFAULT  # stands for an absent value, since None can be a parameter's value
_WORDS = {
    True: ("true", "yes", "on", "1"),
    False: ("false", "no", "off", "0"),
    None: ("null", "none"),
}


def read_value(parameter: Parameter, cell: str, read_number: NumberReader) -> Any:
    """Returns NO_VALUE for an empty cell.

    Text that cannot be read comes back as it is, so that the space can say what is wrong with it.
    """
    if parameter.unit and QUANTITY.fullmatch(cell.strip()):
        value = cell
    elif isinstance(parameter, Choice):
        value = _of_choice(parameter, cell, read_number)
    else:
        value = _of_range(parameter, cell, read_number)
    return NO_VALUE if value is NO_VALUE else option_typed_as(parameter, value)


def typed(parameter: Parameter, text: str) -> Any:
    """Reads a value as it is typed on a command line."""
    value = read_value(parameter, text, NumberReader([], ","))
    return text if value is NO_VALUE else value


def _is_absent(cell: str) -> bool:
    return cell.strip().lower() in ABSENT


def _of_range(parameter: Float | Int, cell: str, read_number: NumberReader) -> Any:
    special = parameter.special
    if special is not NO_DEFAULT and cell.strip() == as_text(special):
        return special
    if _is_absent(cell):
        return None if special is None else NO_VALUE
    if special is not None and infinity(cell) == special:
        return special
    value = read_number(cell, whole=isinstance(parameter, Int))
    return cell if value is None else value


def _of_choice(choice: Choice, cell: str, read_number: NumberReader) -> Any:
    if cell.strip():
        option = _option_by_text(choice, cell)
        if option is NO_VALUE:
            option = _option_by_meaning(choice, cell, read_number)
        if option in choice.options or not _is_absent(cell):
            return option
    return None if None in choice.options else NO_VALUE  # pandas writes None as nothing


def _option_by_text(choice: Choice, cell: str) -> Any:
    """Compares ever more loosely, until exactly one option matches."""
    for normal in (str, str.strip, loosely):
        wanted = normal(cell)
        found = [item for item in choice.options if normal(option_text(choice, item)) == wanted]
        if len(found) == 1:
            return found[0]
    return NO_VALUE


def _option_by_meaning(choice: Choice, cell: str, read_number: NumberReader) -> Any:
    """Finds the option that the cell spells in another way. If there is none, returns the cell."""
    infinite = infinity(cell)
    if infinite is not None and infinite in choice.options:
        return infinite
    for option in choice.options:
        if _spells(cell, option, read_number):
            return option
    for meaning, words in _WORDS.items():
        if loosely(cell) in words and any(option is meaning for option in choice.options):
            return meaning
    return cell


def _spells(cell: str, option: Any, read_number: NumberReader) -> bool:
    if is_finite(option):
        return read_number(cell) == option
    is_boxed = isinstance(option, dict)  # as a tuple or a list is stored
    return is_boxed and _bare_structure(repr(unboxed(option))) == _bare_structure(cell)


def _bare_structure(text: str) -> str:
    """Gives one spelling for Python's `('a',)` and JSON's `["a"]`."""
    text = re.sub(r"""[\s'"]|,(?=[)\]])""", "", text)
    return text.replace("(", "[").replace(")", "]")
