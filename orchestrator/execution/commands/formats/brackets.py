"""What JSON, TOML and YAML share: lists and mappings in brackets, and typed values."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from orchestrator.execution.commands.formats.absent import is_option_before
from orchestrator.execution.commands.formats.marks import (
    ABSENT,
    Edit,
    Slot,
    Slots,
    edited,
    has_setting,
    is_void,
    line_around,
)

Span = tuple[int, int]
_EMPTIED = "\0"  # stands where an entry was, until its line has been tidied


@dataclass(frozen=True)
class _Bracket:
    """A list or a mapping. Each item is its tokens, of which an inner bracket counts as one."""

    start: int
    items: list[list[Span]] = field(default_factory=lambda: [[]])
    commas: list[Span] = field(default_factory=list)


def without_items(text: str, tokens: Iterable[Span], slots: Slots) -> str:
    """Without the entries in brackets whose value is absent, and their commas.

    `tokens` covers everything but white space and comments.
    """
    edits: list[Edit] = []
    opened = [_Bracket(0)]
    for start, end in tokens:
        token = text[start:end]
        if token in ("[", "{"):
            opened.append(_Bracket(start))
        elif token in ("]", "}") and len(opened) > 1:
            bracket = opened.pop()
            edits += _removals(text, bracket, slots)
            opened[-1].items[-1].append((bracket.start, end))
        elif token == ",":
            opened[-1].commas.append((start, end))
            opened[-1].items.append([])
        else:
            opened[-1].items[-1].append((start, end))
    return _without_emptied_lines(edited(text, edits))


def _without_emptied_lines(text: str) -> str:
    text = re.sub(rf"(?m)^[ \t]*{_EMPTIED}[ \t{_EMPTIED}]*((#|//).*|\r?)\n", "", text)
    return re.sub(f"{_EMPTIED}[ {_EMPTIED}]*", "", text)


def _which_go(text: str, bracket: _Bracket, slots: Slots) -> list[bool]:
    """For each item, whether it is absent, or is the option of an absent one."""
    gone = [bool(item) and _is_absent(text, item, slots) for item in bracket.items]
    words = [text[item[0][0] : item[-1][1]].strip("'\"") if item else "" for item in bracket.items]
    for place, (word, following) in enumerate(pairwise(words)):
        gone[place] |= is_option_before(word, following, slots)
    return gone


def _removals(text: str, bracket: _Bracket, slots: Slots) -> Iterator[Edit]:
    gone = _which_go(text, bracket, slots)
    last_kept = max((place for place, is_gone in enumerate(gone) if not is_gone), default=-1)
    for item, is_gone in zip(bracket.items, gone, strict=True):
        if is_gone:
            yield item[0][0], item[-1][1], _EMPTIED
    for place, (start, end) in enumerate(bracket.commas):
        if gone[place] or place == last_kept:
            yield start, end, ""


def _is_absent(text: str, item: list[Span], slots: Slots) -> bool:
    start, end = item[-1]
    value = text[start:end]
    if value[0] not in "[{":
        key = text[item[0][0] : start]
        return is_void(value, slots) or (bool(ABSENT.search(key)) and not has_setting(value, slots))
    # A line like `{"name": "level", "value": {level}},` is one setting.
    line = text[slice(*line_around(text, start, end))]
    return "\n" not in value and line.strip(", \t\r\n") == value and is_void(value, slots)


def quoted(text: str) -> str:
    """The text as a string that JSON, TOML and YAML all read alike."""
    unprintable = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    written = json.dumps(text, ensure_ascii=False)
    return re.sub(unprintable, lambda char: f"\\u{ord(char[0]):04x}", written)


def escaped(text: str) -> str:
    """The text as it is written inside such a string."""
    return quoted(text)[1:-1]


def depth_after(token: str, depth: int) -> int:
    """How many brackets are open after that token."""
    if token in ("[", "{"):
        return depth + 1
    if token in ("]", "}"):
        return depth - 1
    return depth


def is_infinite(slot: Slot) -> bool:
    return isinstance(slot.value, float) and math.isinf(slot.value)
