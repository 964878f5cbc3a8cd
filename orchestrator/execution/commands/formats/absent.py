"""Takes absent parameters out of free text, each with its key and with no other parameter."""

import re

from orchestrator.execution.commands.formats.marks import ABSENT, Slots, has_setting, is_void

_SPACE = " \t\r\n"
_QUOTES = "'\""
_IN_TEXT = _SPACE + _QUOTES + "()[]{}"  # what ends a word
_IN_SCRIPT = _SPACE + _QUOTES + "();&|<>`"
_ABSENT_VALUE = re.compile(rf"""\s*[^\s=:]+\s*(=|:\s)\s*['"]?{ABSENT.pattern}['"]?[,;]?\s*""")
_COMMENT = re.compile(r"[ \t](#|//|--[ \t]|;[ \t])")


def _is_key_for(word: str, name: str) -> bool:
    """Whether it is named after the parameter, as `--max-level` and `-l` are after `level`."""
    given = re.findall(r"[^\W_]+", word.lower())
    parts = re.findall(r"[^\W_]+", name.lower())
    if not (given and parts and re.fullmatch(r"[\w.-]+", word)):
        return False
    if not word.startswith("-"):
        return given == parts
    return set(given) <= set(parts) or set(parts) <= set(given) or given == [parts[0][0]]


def is_option_before(word: str, following: str, slots: Slots) -> bool:
    """Whether the following word is an absent parameter and nothing else, and this its option."""
    is_absent = bool(ABSENT.fullmatch(following))
    return is_absent and word.startswith("-") and _is_key_for(word, slots[following].name)


def without_lines(text: str, slots: Slots) -> str:
    """A line goes as a whole, unless it sets a parameter that is present."""
    return without_words(without_void_lines(text, slots), slots)


def without_void_lines(text: str, slots: Slots) -> str:
    kept: list[str] = []
    for line in re.findall(r".*\n|.+", text):
        setting = _COMMENT.split(line)[0]
        is_key_only = _ABSENT_VALUE.fullmatch(setting)
        if not (is_void(setting, slots) or is_key_only):
            kept.append(line)
        elif kept and _is_continued(kept[-1]) and not _is_continued(line):
            kept.append("\n")  # or the line before would run on into the next
    return "".join(kept)


def _is_continued(line: str) -> bool:
    return line.rstrip("\r\n").endswith("\\")


def without_words(text: str, slots: Slots, *, is_script: bool = False) -> str:
    """A word goes as a whole, unless it holds a parameter that is present."""
    remove = _without_word_of_script if is_script else _without_word
    while mark := ABSENT.search(text):
        text = remove(text, mark.start(), slots)
    return text


def _without_word(text: str, place: int, slots: Slots) -> str:
    start, end = _setting_at(text, place, slots, _IN_TEXT)
    before, after = text[:start], text[end:]
    if re.search(r"[,;][ \t]*\Z", before[-20:]) and not re.match(r"[ \t]*[^\s)\]}'\"]", after):
        before = before.rstrip(" \t")[:-1]  # it was the last of a list
    if before[-1:] in _IN_TEXT and after[:1] in (" ", "\t"):
        return before + after.lstrip(" \t")
    if after[:1] in _IN_TEXT:
        return before.rstrip(" \t") + after
    return before + after


def _without_word_of_script(text: str, place: int, slots: Slots) -> str:
    start, end = _setting_at(text, place, slots, _IN_SCRIPT)
    is_redirection = text[:start].rstrip(" \t").endswith(("<", ">"))
    if is_redirection and text[end : end + 1] in _IN_SCRIPT:
        return text[:start] + "/dev/null" + text[end:]  # or the next word would be the file
    return text[:start] + text[end:]


def _setting_at(text: str, place: int, slots: Slots, ends: str) -> tuple[int, int]:
    """The span that goes with the absent parameter there."""
    start, end = _run(text, place, place + 1, ends)
    while start and text[start - 1] in _QUOTES and text[start - 1] == text[end : end + 1]:
        start, end = _run(text, start - 1, end + 1, ends)
    word = text[start:end]
    if has_setting(re.sub(r"^[^=,;:]*=(?=[^=,;:]*$)", "", word), slots):
        start, end = _run(text, place, place + 1, ends)
        return _field_at(text, place, start, end, slots)
    if word.strip(_QUOTES + ",;") != text[place] and ("=" in word or ends == _IN_SCRIPT):
        return start, end
    return _key_before(text, start, slots[text[place]].name, ends), end


def _run(text: str, start: int, end: int, ends: str) -> tuple[int, int]:
    """The span, grown on both sides up to any of those characters."""
    while start and text[start - 1] not in ends:
        start -= 1
    while end < len(text) and text[end] not in ends:
        end += 1
    return start, end


def _key_before(text: str, start: int, name: str, ends: str) -> int:
    """Where `level = `, `level: ` or `--level ` begins, before a value that begins there."""
    line = text[text.rfind("\n", 0, start) + 1 : start]
    key = re.search(r"""(?<![^\s,;({\['"])([\w.-]+|"[\w.-]+")([ \t]*[=:])?[ \t]+\Z""", line)
    if not key:
        return start
    is_key = _is_key_for(key[1], name) or (key[2] and ends != _IN_SCRIPT)
    is_command = ends == _IN_SCRIPT and not (key[2] or key[1].startswith("-"))
    return start - len(key[0]) if is_key and not is_command else start


def _field_at(text: str, place: int, start: int, end: int, slots: Slots) -> tuple[int, int]:
    """The span of one field and one separator, in a word like `--options=codec=zstd,level=3`."""
    for separators in (",;&|", ":", "/", "-_", "."):
        first, last = _run(text[start:end], place - start, place - start + 1, separators)
        first, last = first + start, last + start
        if has_setting(text[first:last], slots):
            continue
        if first > start:
            return first - 1, last
        keys = text[first:place].split("=")[:-1]
        if re.match(r"[\w.-]+=", text[last + 1 : end]):
            keys = keys[:-1]  # each field has a key, and the last of these is this field's
        return first + sum(len(key) + 1 for key in keys), min(last + 1, end)
    return place, place + 1
