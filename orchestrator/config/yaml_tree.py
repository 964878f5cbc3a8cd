"""Parses YAML into lists and mappings whose unquoted scalars still have the text that was typed.

It also refuses the typing errors that YAML would silently read as something else.
"""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from orchestrator.errors import UserError

MAX_FILE = 2**21  # bytes
MAX_VALUES = 200_000  # with each anchor counted wherever it is used
MAX_DEPTH = 50
_INTEGER = re.compile(r"[-+]?\d[\d_]*")
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?")
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
log = logging.getLogger("addbo")


class Plain(str):
    """A scalar without quotes. It means its text in some places, and its `value` in others."""

    value: Any


def parse(file: Path) -> Any:
    if file.stat().st_size > MAX_FILE:
        raise UserError(f"{file} is over {MAX_FILE >> 20} MiB, which is the limit")
    try:
        text = file.read_bytes()
        _check_size(text)
        loader = _Loader(text)
        root = loader.get_single_node()
        return None if root is None else _Builder(loader).build(root)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        one_line = " ".join(str(error).split())
        if isinstance(error, UserError):
            raise UserError(f"{file}: {one_line}") from None
        raise UserError(f"{file} is not valid YAML: {one_line}") from None


def _check_size(text: bytes) -> None:
    """Counts without building anything, since a few anchors can stand for billions of values."""
    sizes: dict[str | None, int] = {}  # by anchor
    unclosed: list[tuple[str | None, int]] = []  # each anchor, and the count at its start
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # so that one which holds itself is refused
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, at_start = unclosed.pop()
            sizes[anchor] = count - at_start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MAX_VALUES or len(unclosed) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_DEPTH} deep, with anchors written out"
            raise UserError(f"it is past the limit of {limits}")


def _line_of(node: Any) -> str:
    return f"line {node.start_mark.line + 1}"


@dataclass(frozen=True)
class _Neighbours:
    """Two entries that follow each other in a list."""

    left: Any
    right: Any

    @property
    def is_spaced(self) -> bool:
        """Whether there is more between them than a comma."""
        return self.right.start_mark.index - self.left.end_mark.index > 1

    @property
    def is_on_one_line(self) -> bool:
        return self.left.end_mark.line == self.right.start_mark.line

    @property
    def has_quotes(self) -> bool:
        return bool(self.left.style or self.right.style)

    @property
    def joined(self) -> str | None:
        """Their text, if they are scalars with a bare comma between them."""
        distance = self.right.start_mark.index - self.left.end_mark.index
        if distance == 1 and self.left.id == self.right.id == "scalar":
            return f"{self.left.value},{self.right.value}"
        return None


def _refuse_split_numbers(pairs: list[_Neighbours]) -> None:
    """In `[1,000, 10,500]`, a comma without a space is probably within a number."""
    has_spaces = any(pair.is_spaced for pair in pairs)
    for pair in pairs:
        is_like_thousands = re.fullmatch(r"-?\d{1,3},\d{3}", pair.joined or "")
        if is_like_thousands and (has_spaces or pair.right.value.startswith("0")):
            raise UserError(
                f"{_line_of(pair.left)}: write {pair.joined} without its comma or, if it is two "
                "values, with a space after it"
            )


def _warn_of_split_words(pairs: list[_Neighbours]) -> None:
    """In `[cc, -Wl,-O1]`, the comma without a space is probably within a word."""
    if not any(pair.is_spaced and pair.is_on_one_line for pair in pairs):
        return
    for pair in pairs:
        if pair.joined and not pair.has_quotes:
            warning = "%s: %s is read as two values. If it is one, put it in quotes"
            log.warning(warning, _line_of(pair.left), pair.joined)
            return


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    names = Counter(key.value for key, _ in node.value if key.id == "scalar" and key.value != "<<")
    for name, count in names.most_common(1):
        if count > 1:
            raise UserError(f"the key {name!r} is there twice")


def _refuse_accidental_keys(node: yaml.MappingNode) -> None:
    for key, value in node.value:
        if key.id != "scalar":
            continue
        if key.value.startswith("\xa0"):
            raise UserError(f"{_line_of(key)} is indented with non-breaking spaces. Use plain ones")
        if node.flow_style and not value.value and re.fullmatch(r"\d{3}", key.value):
            raise UserError(
                f"{_line_of(key)}: write the number before ,{key.value} without a comma"
            )


class _Builder:
    """Turns PyYAML's nodes into the tree."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self._merged: set[yaml.Node] = set()  # mappings that have been given the keys of their <<

    def build(self, node: Any) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self._list(node)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        return self._scalar(node)

    def _list(self, node: yaml.SequenceNode) -> list[Any]:
        pairs = [_Neighbours(left, right) for left, right in pairwise(node.value)]
        _refuse_split_numbers(pairs)
        _warn_of_split_words(pairs)
        return [self.build(entry) for entry in node.value]

    def _mapping(self, node: yaml.MappingNode) -> dict[Any, Any]:
        if node not in self._merged:  # an anchor's node is visited again for each alias
            _refuse_repeated_keys(node)
        _refuse_accidental_keys(node)
        self._merged.add(node)
        self._loader.flatten_mapping(node)
        if any(key.id != "scalar" for key, _ in node.value):
            raise UserError(f"{_line_of(node)}: put quotes around text with braces")
        return {self.build(key): self.build(value) for key, value in node.value}

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        implied_tag = self._loader.resolve(yaml.ScalarNode, node.value, (True, False))
        if node.style or node.tag != implied_tag:  # it has quotes, or a tag such as !!str
            return self._loader.construct_object(node)
        plain = Plain(node.value)
        if _INTEGER.fullmatch(plain):
            plain.value = int(plain.replace("_", ""))  # 010 is ten, where YAML reads eight
        elif _FLOAT.fullmatch(plain):
            plain.value = float(plain.replace("_", ""))  # YAML reads 1e3 and -.5 as text
        elif node.tag.endswith((":bool", ":null", ":int", ":float")):
            plain.value = self._loader.construct_object(node)
        else:
            plain.value = str(plain)
        return plain
