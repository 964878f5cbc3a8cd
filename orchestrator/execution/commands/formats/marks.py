"""The marks that stand for placeholders while a text is parsed, and the values behind them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from orchestrator.errors import UserError

# Characters for private use: the first range is for values, the second for absent parameters.
FIRST_PRESENT, FIRST_ABSENT, LAST = 0x100000, 0x10A000, 0x10FFFD
MARK = re.compile(f"[{chr(FIRST_PRESENT)}-{chr(LAST)}]")
ABSENT = re.compile(f"[{chr(FIRST_ABSENT)}-{chr(LAST)}]")

Edit = tuple[int, int, str]  # a start, an end, and the text that replaces what is between


@dataclass(frozen=True)
class Slot:
    """The value behind a mark."""

    name: str
    text: str = ""
    value: Any = None  # for formats that have types. That of a list is a tuple of slots
    is_setting: bool = True  # a parameter or `{flags}`, and not `{trial_dir}` or the like
    is_raw: bool = False  # to be written as it is, wherever it stands
    is_quoted: bool = False  # whether `text` has been through a shell's quoting

    @property
    def is_flags(self) -> bool:
        return self.name == "flags" and isinstance(self.value, tuple)

    def refuse(self, place: str) -> NoReturn:
        raise UserError(f"{{{self.name}}} is {self.text!r:.100}, which cannot be written {place}")


Slots = dict[str, Slot]  # by mark


def pasted(text: str, slots: Slots, escape: Callable[[str], str] = str) -> str:
    """Puts each mark's text in its place."""

    def written(mark: re.Match[str]) -> str:
        slot = slots[mark[0]]
        return slot.text if slot.is_raw else escape(slot.text)

    return MARK.sub(written, text)


def has_setting(text: str, slots: Slots) -> bool:
    """Whether a parameter that is present would be lost with this text."""
    return any(slots[mark].is_setting for mark in MARK.findall(ABSENT.sub("", text)))


def is_void(text: str, slots: Slots) -> bool:
    """Whether every parameter that it names, and there is one, is absent."""
    return bool(ABSENT.search(text)) and not has_setting(text, slots)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Applies the edits, which may overlap only where they delete."""
    pieces = []
    done = 0
    for start, end, replacement in sorted(edits):
        pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def line_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The bounds of the lines that hold that span, with the last one's line feed."""
    first = text.rfind("\n", 0, start) + 1
    line_feed = text.find("\n", end)
    return first, len(text) if line_feed < 0 else line_feed + 1
