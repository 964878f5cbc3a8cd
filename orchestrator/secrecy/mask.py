"""Replaces secrets in a program's output with the references to them."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from orchestrator.secrecy.references import Reference, each_text

_UNMISTAKABLE = 6  # characters, from which on a secret is masked even inside a longer word


def _spellings(value: str) -> Iterator[str]:
    """The ways in which programs print a value, and its lines, which are masked one by one."""
    yield from (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    yield from (repr(value)[1:-1], unquote(value), value.replace("'", "'\\''"))
    raw = value.encode(errors="surrogateescape")
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw))
    yield value.replace("'", "'\"'\"'")
    yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= _UNMISTAKABLE)


def _pattern_of(spelling: str) -> str:
    if spelling.isdigit():  # not within a longer number
        return rf"(?<!\d)(?<!\d\.){spelling}(?!\.?\d)"
    if len(spelling) < _UNMISTAKABLE:  # as a word, or after an option like -p
        return rf"(?:(?<![^\W_])|(?<=-\w)){re.escape(spelling)}(?![^\W_])"
    return re.escape(spelling)


@dataclass(frozen=True)
class Mask:
    names: Mapping[str, str] = field(default_factory=dict, repr=False)  # of variables, by value

    def __bool__(self) -> bool:
        return bool(self.names)

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """A reference stays as it is, so that masking twice does no harm."""
        references = {value: str(Reference(name)) for value, name in self.names.items()}
        found = {text: references[value] for value in references for text in _spellings(value)}
        return found | references | {text: text for text in references.values()}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(filter(str.strip, self._replacements), key=len, reverse=True)
        return re.compile("|".join(map(_pattern_of, longest_first)))

    def text(self, text: str) -> str:
        if not (self and any(spelling in text for spelling in self._replacements)):
            return text
        return self._pattern.sub(lambda match: self._replacements[match[0]], text)

    def tree(self, tree: Any) -> Any:
        return each_text(tree, lambda text, _: self.text(text)) if self else tree

    def data(self, data: bytes) -> bytes:
        return self.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def file(self, file: Path) -> None:
        """Rewrites it, if it is there and holds a secret."""
        if not (self and file.is_file()):
            return
        with file.open("rb") as lines, tempfile.TemporaryFile() as draft:
            has_changed = False
            for line in lines:
                masked = self.data(line)
                has_changed |= masked != line
                draft.write(masked)
            if has_changed:
                draft.seek(0)
                with file.open("wb") as target:
                    shutil.copyfileobj(draft, target)

    def lifted(self, text: str) -> str:
        """Puts the values back for reading a result, which may hold `1234` or `loss` by chance."""
        for value, name in self.names.items():
            if re.fullmatch(r"[\w .,:/=+-]+", value):  # it has no other spelling in JSON
                text = text.replace(str(Reference(name)), value)
        return text


NO_MASK = Mask()
