"""Fills in YAML. What a value cannot be plain text for is written in double quotes."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from orchestrator.execution.commands.formats import lines
from orchestrator.execution.commands.formats.absent import (
    is_option_before,
    without_lines,
    without_words,
)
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

_PLAIN = re.compile(r"(-?[\w/$(~]|\.[/.]|--\w)[\w/.,=+@%$()~ -]*(?<! )")
_TYPED = re.compile(  # what some version of YAML reads as other than text
    r"(?i)y|n|yes|no|on|off|true|false|null|~|[-+]?(0[xob][\da-f_]+|[\d_.]+(e[-+]?\d+)?)"
    r"|\d{4}-\d\d?-\d\d?"
)


def fill(text: str, slots: Slots) -> str:
    try:
        if ABSENT.search(text):
            text = edited(text, _absent_entries(text, slots))
            text = without_items(text, _spans(text), slots)
        text = edited(text, _scalars(text, slots))
    except yaml.YAMLError:  # as in a template for another tool, which makes YAML of it later
        return lines.fill_code(text, slots)
    return pasted(text, slots, escaped)  # what is left is in comments, anchors and tags


def _span(part: Any) -> tuple[int, int]:
    return part.start_mark.index, part.end_mark.index


def _spans(text: str) -> list[tuple[int, int]]:
    return [(start, end) for start, end in map(_span, yaml.scan(text)) if start < end]


def _absent_entries(text: str, slots: Slots) -> Iterator[Edit]:
    """Removes the absent entries of the lists and mappings that have no brackets."""
    nodes = list(yaml.compose_all(text))
    seen = set()  # an alias leads to a node again
    while nodes:
        node = nodes.pop()
        if id(node) in seen or not isinstance(node, yaml.CollectionNode) or node.flow_style:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            entries = node.value
        else:
            entries = [(item, item) for item in node.value]
            yield from _options_of_absent(text, node.value, slots)
        for key, value in entries:
            if _is_absent(text, key, value, slots):
                yield _removal(text, key, value)
            else:
                nodes.append(value)


def _options_of_absent(text: str, items: list[yaml.Node], slots: Slots) -> Iterator[Edit]:
    """Removes an item like `--level` that stands before an absent `{level}`."""
    for item, following in pairwise(items):
        if is_option_before(str(item.value), str(following.value), slots):
            yield _removal(text, item, item)


def _is_absent(text: str, key: yaml.Node, value: yaml.Node, slots: Slots) -> bool:
    """An item of a list is its own key."""
    source = text[key.start_mark.index : value.end_mark.index]
    if isinstance(value, yaml.ScalarNode):
        is_block = value.style in ("|", ">")
        return not is_block and (is_void(value.value, slots) or is_void(source, slots))
    if key is not value or not isinstance(value, yaml.MappingNode):
        return False
    if value.flow_style:
        return "\n" not in source and is_void(source, slots)
    return all(_is_absent(text, name, entry, slots) for name, entry in value.value)


def _removal(text: str, key: yaml.Node, value: yaml.Node) -> Edit:
    """Removes an entry's lines, but leaves a dash before it that the other keys need."""
    last = value.value[-1][1] if isinstance(value, yaml.MappingNode) else value
    start = key.start_mark.index
    end = max(last.end_mark.index, start)
    first, after = line_around(text, start, end)
    if key is value or not text[first:start].strip():
        return first, after, ""
    return start, end, ""


def _scalars(text: str, slots: Slots) -> Iterator[Edit]:
    tokens: Iterator[Any] = yaml.scan(text)
    depth = 0
    previous = None
    for token in tokens:
        depth = depth_after(token.id, depth)
        if isinstance(token, yaml.ScalarToken) and MARK.search(token.value):
            start, end = _span(token)
            source = text[start:end]
            is_in_flow = depth > 0
            if token.style in ("|", ">"):
                filled = _block(token, source, slots)
            elif token.style or source not in slots:
                filled = _text(token, slots, is_in_flow=is_in_flow)
            else:
                filled = _alone(slots[source], is_in_flow, follows_key=previous == ":")
            yield start, end, filled
        previous = token.id


def _block(token: yaml.ScalarToken, source: str, slots: Slots) -> str:
    texts = [slots[mark].text for mark in MARK.findall(ABSENT.sub("", source))]
    if all(text and text == text.strip() and text.isprintable() for text in texts):
        return pasted(without_lines(source, slots), slots)
    ending = source[len(source.rstrip()) :]
    return quoted(pasted(without_lines(token.value, slots), slots)) + ending


def _text(token: yaml.ScalarToken, slots: Slots, *, is_in_flow: bool) -> str:
    """A scalar in quotes, or one in which there is more than a placeholder."""
    text = pasted(without_words(token.value, slots), slots)
    is_raw = all(slots[mark].is_raw for mark in MARK.findall(token.value))
    if not token.style and (is_raw or _can_be_plain(text, is_in_flow)):
        return _with_point(text)
    if token.style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return quoted(text)


def _can_be_plain(text: str, is_in_flow: bool) -> bool:
    return bool(_PLAIN.fullmatch(text)) and not (is_in_flow and "," in text)


def _alone(slot: Slot, is_in_flow: bool, *, follows_key: bool) -> str:
    """Writes a value that is a whole scalar, so that it keeps its type."""
    if slot.is_raw:
        return slot.text
    if isinstance(slot.value, tuple) and is_in_flow:
        entries = ",".join(_alone(entry, is_in_flow, follows_key=False) for entry in slot.value)
        return f"[{entries}]" if follows_key else entries
    if isinstance(slot.value, str | tuple):
        is_plain = _can_be_plain(slot.text, is_in_flow) and not _TYPED.fullmatch(slot.text)
        return slot.text if is_plain else quoted(slot.text)
    if is_infinite(slot):
        return ".inf" if slot.value > 0 else "-.inf"
    if isinstance(slot.value, dict):
        return yaml.safe_dump(slot.value, default_flow_style=True, width=2**30).strip()
    return _with_point(slot.text)


def _with_point(text: str) -> str:
    """YAML 1.1 reads 1e-05 as text, and 1.0e-05 as a number."""
    number = re.fullmatch(r"(-?\d+)(\.\d*)?[eE]([-+]?)(\d+)", text)
    if not number:
        return text
    whole, fraction, sign, power = number.groups()
    return f"{whole}{fraction or '.0'}e{sign or '+'}{power}"
