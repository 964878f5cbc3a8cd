"""Fills in XML."""

import re
from collections.abc import Callable
from html import escape

from orchestrator.execution.commands.formats.absent import without_words
from orchestrator.execution.commands.formats.marks import ABSENT, Slots, is_void, pasted

_VALUE = r"""(?:"[^"]*"|'[^']*')"""
_ATTRIBUTE = re.compile(rf"\s+[\w:.-]+\s*=\s*{_VALUE}")
_ELEMENT = rf"""<(?P<name>[\w:.-]+)(?:{_VALUE}|[^<>"'])*?(?:/>|(?<!/)>.*</(?P=name)\s*>)"""
_LINE = re.compile(rf"(?<=\n)[ \t]*{_ELEMENT}[ \t]*\r?\n(?=\s*\S)")
_LEAF = re.compile(r"<(?P<name>[\w:.-]+)[^<>]*(?<!/)>(?P<text>[^<]*)</(?P=name)\s*>")
_PART = re.compile(rf"""(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:{_VALUE}|[^<>"'])*>|[^<]+""")


def fill(text: str, slots: Slots) -> str:
    if ABSENT.search(text):
        text = _LINE.sub(lambda line: "" if is_void(line[0], slots) else line[0], text)
        text = _LEAF.sub(lambda leaf: "" if _is_void_leaf(leaf, slots) else leaf[0], text)
    return _PART.sub(lambda part: _filled(part[0], slots), text)


def _is_void_leaf(leaf: re.Match[str], slots: Slots) -> bool:
    return is_void(leaf["text"], slots) and is_void(leaf[0], slots)


def _filled(part: str, slots: Slots) -> str:
    if part.startswith("<!--"):
        return pasted(part, slots, lambda text: re.sub("-(?=-|$)", "- ", text))
    if part.startswith("<![CDATA["):
        inside = pasted(without_words(part[9:-3], slots), slots)
        inside = inside.replace("]]>", "]]]]><![CDATA[>")
        return "<![CDATA[" + re.sub(r"\r(?!\n)", "]]>&#13;<![CDATA[", inside) + "]]>"
    if part.startswith("<"):
        tag = _ATTRIBUTE.sub(lambda attribute: _pruned(attribute[0], slots), part)
        return pasted(tag, slots, _escaped("\t\n\r"))
    return pasted(without_words(part, slots), slots, _escaped("\r"))


def _pruned(attribute: str, slots: Slots) -> str:
    if is_void(attribute, slots):
        return ""
    name, quote, value = attribute[:-1].partition(attribute[-1])
    return name + quote + without_words(value, slots) + quote


def _escaped(spaces: str) -> Callable[[str], str]:
    """A reader would change those spaces, unless they are written by number."""
    return lambda text: re.sub(f"[{spaces}]", lambda space: f"&#{ord(space[0])};", escape(text))
