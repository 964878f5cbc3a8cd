"""Fills in files that have a setting on each line: INI, conf, properties, and source code."""

import re
from collections.abc import Callable
from functools import partial

from orchestrator.execution.commands.formats.absent import without_lines
from orchestrator.execution.commands.formats.marks import MARK, Slot, Slots, pasted

_STRING = r"""(?P<string>"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|''|[^'\\\n])*')"""
_PART = re.compile(rf"""(?P<comment>(?<!\S)\#.*|^[ \t]*;.*)|{_STRING}|[^\s"'=;,()]+""", re.M)
_SECTION = re.compile(r"(?m)^\[[^\]\n]+\]\s*$")
_ASSIGNS_IN_SINGLE_QUOTES = re.compile(r"(?m)^#?[\w.]+ *= *'")
_CONTROLS = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def fill_text(text: str, slots: Slots) -> str:
    """Fills in a file whose format is not known."""
    return pasted(without_lines(text, slots), slots)


def fill_code(text: str, slots: Slots) -> str:
    """Strings have backslashes, as in Python or C. Outside them a value is code."""
    return _filled(text, slots, lambda word: pasted(word[0], slots))


def fill_sql(text: str, slots: Slots) -> str:
    def filled(part: re.Match[str]) -> str:
        quote = part[0][0] if part[0][0] in "'\"" else ""
        return pasted(part[0], slots, lambda value: value.replace(quote, quote * 2))

    return re.sub(rf"""--.*|'[^']*'|"[^"]*"|{MARK.pattern}""", filled, without_lines(text, slots))


def fill_properties(text: str, slots: Slots) -> str:
    """Writes values as Java reads them."""

    def escape(value: str) -> str:
        value = re.sub("^ ", r"\\ ", _backslashed("", value))
        return re.sub(r"[^\x00-\x7f]", _as_utf16, value)

    return pasted(without_lines(text, slots), slots, escape)


def _as_utf16(char: re.Match[str]) -> str:
    units = char[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


def fill_ini(text: str, slots: Slots) -> str:
    """A value without quotes reaches to the end of its line, and on over indented lines."""

    def bare(word: re.Match[str]) -> str:
        for mark in MARK.findall(word[0]):
            _check_edges(slots[mark], mark, word[0])
        return pasted(word[0], slots, lambda value: value.replace("\n", "\n\t"))

    return _filled(text, slots, bare)


def _check_edges(slot: Slot, mark: str, word: str) -> None:
    """Refuses a value that would not be read back as it is."""
    lines = slot.text.split("\n")
    if mark != word:  # its first line is joined to other text
        lines = lines[1:]
    loses_space = any(line != line.strip() for line in lines)
    if not slot.is_raw and (loses_space or re.search(r"\r|\n[#;]|\n\Z", slot.text)):
        slot.refuse("in an INI file without quotes around it")


def fill_conf(text: str, slots: Slots, *, is_postgres: bool = False) -> str:
    """As most servers read theirs: `#` begins a comment, and strings have backslashes."""
    if _SECTION.search(text):
        return fill_ini(text, slots)
    if is_postgres or _ASSIGNS_IN_SINGLE_QUOTES.search(text):
        return _filled(text, slots, partial(_postgres_word, slots), doubles=True)
    return _filled(text, slots, partial(_word, slots, r"(^|\s)#|[\n\r]|^['\"\s]|\s$|^$"))


def fill_mysql(text: str, slots: Slots) -> str:
    return _filled(text, slots, partial(_word, slots, r"[#\\\n\r'\"]|^\s|\s$"))


def _word(slots: Slots, needs_quotes: str, word: re.Match[str]) -> str:
    text = pasted(word[0], slots)
    if _is_raw(word[0], slots) or not re.search(needs_quotes, text):
        return text
    return '"' + _backslashed('"', text) + '"'


def _postgres_word(slots: Slots, word: re.Match[str]) -> str:
    text = pasted(word[0], slots)
    is_token = re.fullmatch(r"[^\W\d][\w:/-]*|[-+]?\d+[a-zA-Z]*|[-+]?\d*\.\d*(e[-+]?\d+)?", text)
    is_value = re.search(r"=[ \t]*\Z", word.string[max(word.start() - 80, 0) : word.start()])
    if is_token or not is_value or _is_raw(word[0], slots):
        return text
    return f"'{_doubled(text)}'"


def _is_raw(word: str, slots: Slots) -> bool:
    return any(slots[mark].is_raw for mark in MARK.findall(word))


def _filled(
    text: str, slots: Slots, bare: Callable[[re.Match[str]], str], *, doubles: bool = False
) -> str:
    """`bare` fills a word outside quotes. With `doubles`, a single quote is escaped by another."""

    def filled(part: re.Match[str]) -> str:
        if not MARK.search(part[0]):
            return part[0]
        if part["comment"]:
            return pasted(part[0], slots, partial(re.sub, r"[\r\n]", " "))
        if not part["string"]:
            return bare(part)
        quote = part[0][-1]
        escape = _doubled if doubles and quote == "'" else partial(_backslashed, quote)
        return pasted(part[0], slots, escape)

    return _PART.sub(filled, without_lines(text, slots))


def _backslashed(quote: str, text: str) -> str:
    return re.sub(rf"[\\\n\r\t{quote}]", lambda char: _CONTROLS.get(char[0], "\\" + char[0]), text)


def _doubled(text: str) -> str:
    return _backslashed("", text).replace("'", "''")
