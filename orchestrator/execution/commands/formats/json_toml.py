"""Fills in JSON, with or without comments, and TOML."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from orchestrator.execution.commands.formats.absent import without_words
from orchestrator.execution.commands.formats.brackets import (
    depth_after,
    escaped,
    is_infinite,
    quoted,
    without_items,
)
from orchestrator.execution.commands.formats.marks import (
    ABSENT,
    MARK,
    Edit,
    Slot,
    Slots,
    edited,
    is_void,
    line_around,
    pasted,
)

_STRING = r'"(?:\\.|[^"\\\n])*"'
_JSON = re.compile(
    rf"""(?P<comment>//.*|/\*(?s:.*?)\*/|\#.*)|{_STRING}|'(?:\\.|[^'\\\n])*'"""
    r"""|[\[\]{},:]|[^\s\[\]{},:"']+"""
)
_TOML = re.compile(
    rf"""(?P<comment>\#.*)|"{{3}}(?s:\\.|[^\\])*?"{{3,5}}|'{{3}}(?s:.*?)'{{3,5}}|{_STRING}|'[^'\n]*'"""
    r"""|[\[\]{},=]|[^\s\[\]{},="'#]+"""
)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


def fill_json(text: str, slots: Slots) -> str:
    text = _without_bracketed(text, _JSON, slots)
    return _filled(text, _JSON, slots, _json_value)


def fill_toml(text: str, slots: Slots) -> str:
    text = edited(text, _absent_keys(text, slots))
    text = _without_bracketed(text, _TOML, slots)
    return _filled(text, _TOML, slots, _toml_value)


def is_json(text: str) -> bool:
    """Whether the text is a list or an object, in which marks may stand for values."""
    try:
        return isinstance(json.loads(MARK.sub("1", text)), list | dict)
    except ValueError:
        return False


def _without_bracketed(text: str, grammar: re.Pattern[str], slots: Slots) -> str:
    tokens = (token.span() for token in grammar.finditer(text) if not token["comment"])
    return without_items(text, tokens, slots) if ABSENT.search(text) else text


def _absent_keys(text: str, slots: Slots) -> Iterator[Edit]:
    """TOML's lines that set a key outside any brackets."""
    tokens = [token for token in _TOML.finditer(text) if not token["comment"]]
    depth = 0
    for before, token in pairwise(tokens):
        depth = depth_after(before[0], depth)
        if not depth and before[0] == "=" and "\n" not in token[0] and is_void(token[0], slots):
            yield *line_around(text, *token.span()), ""


def _filled(
    text: str, grammar: re.Pattern[str], slots: Slots, literal: Callable[[Slot], str]
) -> str:
    edits: list[Edit] = []
    previous = ""
    for token in grammar.finditer(text):
        word = token[0]
        if token["comment"]:
            edits.append((*token.span(), pasted(word, slots, escaped)))
            continue
        if word in slots:
            edits.append((*token.span(), _alone(slots[word], literal, previous in (":", "="))))
        elif MARK.search(word):
            edits.append((*token.span(), _within(word, slots, is_toml=grammar is _TOML)))
        previous = word
    return edited(text, edits)


def _alone(slot: Slot, literal: Callable[[Slot], str], follows_key: bool) -> str:
    """A list brings its own brackets only where it follows a key: `[{w}]` has them already."""
    if slot.is_raw:
        return slot.text
    if isinstance(slot.value, tuple) and not follows_key:
        return literal(slot)[1:-1]
    return literal(slot)


def _within(token: str, slots: Slots, *, is_toml: bool) -> str:
    """Fills in a string, or a word like `{size}000`."""
    is_long_string = is_toml and token[:3] in ('"""', "'''")
    quotes = token[:3] if is_long_string else token[0]
    if quotes[0] not in "'\"":
        word = pasted(token, slots)
        is_plain = re.fullmatch(r"[\w.:+-]*", word) and (is_toml or _NUMBER.fullmatch(word))
        return word if is_plain else quoted(word)
    inside = without_words(token[len(quotes) : -len(quotes)], slots)
    if quotes[0] == '"':
        return quotes + pasted(inside, slots, escaped) + quotes
    if not is_toml:
        return f"'{pasted(inside, slots, _in_single_quotes)}'"
    values = "".join(slots[mark].text for mark in MARK.findall(inside))
    if not re.search(r"['\x00-\x1f\x7f]", values):
        return quotes + pasted(inside, slots) + quotes
    return quoted(pasted(re.sub(r"\A\r?\n", "", inside), slots))  # TOML's '...' has no escapes


def _in_single_quotes(text: str) -> str:
    return escaped(text).replace("'", "\\'")


def _json_value(slot: Slot) -> str:
    if isinstance(slot.value, tuple):
        return f"[{','.join(map(_json_value, slot.value))}]"
    if isinstance(slot.value, str):
        return quoted(slot.value)
    return slot.text if _NUMBER.fullmatch(slot.text) else json.dumps(slot.value)


def _toml_value(slot: Slot) -> str:
    if isinstance(slot.value, tuple):
        return f"[{','.join(map(_toml_value, slot.value))}]"
    if is_infinite(slot):
        return str(slot.value)
    if isinstance(slot.value, dict | None):
        return _toml_data(slot.value, slot)
    return _json_value(slot)


def _toml_data(value: Any, slot: Slot) -> str:
    if value is None:
        slot.refuse("in TOML, which has no null")
    if isinstance(value, dict):
        pairs = [f"{quoted(str(key))} = {_toml_data(entry, slot)}" for key, entry in value.items()]
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_toml_data(entry, slot) for entry in value)}]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)
