"""Finds a result in a program's output.

A pattern says where the number is. How far it reaches is read from the output, because patterns
like `[\\d.]+` are written for the numbers that their author has seen.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.execution.commands import numerals
from orchestrator.execution.commands.numerals import NUMERAL, Unreadable
from orchestrator.problem.measures import Measured, is_unit

_REACH = 60  # characters by which a number may begin before the part that was captured
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?[a-zA-Z]+\)|\(\??|.", re.DOTALL)
_BEGINNING = re.compile(r"(?<![\w.])(?!(?<=-)-)")  # not within a word, or a row of dashes
_SPACED = re.compile(r"(?<![\w.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![\d.,]?\d| \d)")


@dataclass(frozen=True)
class Reading:
    value: Measured | str
    line: str
    problem: str | None = None  # why the value is no number


def last_reading(pattern: re.Pattern[str], outputs: Sequence[str]) -> Reading | None:
    """What the pattern finds last, in the first of the outputs where it finds anything."""
    widened = _widened(pattern)
    for output in outputs:
        matches = list(deque(pattern.finditer(output), 1))
        if widened:
            line_start = output.rfind("\n", 0, matches[0].start()) + 1 if matches else 0
            matches += deque(widened.finditer(output, line_start), 1)
        if matches:
            last = max(matches, key=lambda match: _span(match)[1])
            return _reading(last, is_widened=last.re is widened)
    return None


def _span(match: re.Match[str]) -> tuple[int, int]:
    """The span of the first group that took part, or else of the whole match."""
    spans = map(match.span, range(1, match.re.groups + 1))
    return next((span for span in spans if span[0] >= 0), match.span())


def _split(pattern: re.Pattern[str]) -> tuple[str, str, str]:
    """Its source before the first group, inside it, and after it."""
    source = pattern.pattern
    start = None
    depth = 0
    for token in _TOKEN.finditer(source):
        if start is None and (token[0] == "(" or token[0].startswith("(?P<")):
            start = token.end()
        is_bracket = token[0][0] in "()" and not re.fullmatch(r"\(.*\)", token[0])
        if start is not None and is_bracket:
            depth += -1 if token[0] == ")" else 1
            if depth == 0:
                return source[:start], source[start : token.start()], source[token.start() :]

    # It has no group, so all of it but a leading look-behind becomes one.
    behind = re.match(r"\(\?<=(\\.|[^()\\])*\)|", source)
    assert behind
    return f"{behind[0]}(", source[behind.end() :], ")"


def _widened(pattern: re.Pattern[str]) -> re.Pattern[str] | None:
    """The pattern for any number in its group's place, so that no later result is overlooked.

    Without a word before it, the group's shape is all that tells the result from other numbers.
    It then gains only a sign, an exponent, and the values that are not finite.
    """
    before, group, after = _split(pattern)
    if not re.search(r"\\[dw]|0-9", group) or _has_word(group.replace("e", "").replace("E", "")):
        return None
    if _has_word(before):
        any_numeral = re.sub(r"\(\?P<\w+>", "(?:", NUMERAL.pattern)
        in_row = r"(?<=,)\d+,\d"  # where a comma ends a number
        wide = rf"[ \t]*(?!{in_row})(?>(?x:{any_numeral}))"
    else:
        wide = rf"{numerals.SIGN}?(?:(?:{group}){numerals.EXPONENT}?|{numerals.NOT_FINITE})"
    try:
        return re.compile(before + wide + after, pattern.flags)
    except re.error:  # as in a look-behind, whose width is fixed
        return None


def _has_word(source: str) -> bool:
    return any(token.isalpha() for token in _TOKEN.findall(source))


def _reading(match: re.Match[str], *, is_widened: bool) -> Reading:
    output = match.string
    start, end = _span(match)
    captured = output[start:end].strip()
    start = output.index(captured, start) if captured else match.start()
    line_start = output.rfind("\n", 0, start) + 1
    line = output[max(line_start, start - 200) : start + 200].partition("\n")[0].strip()
    try:
        return Reading(_number(match, start, start + len(captured), is_widened), line)
    except Unreadable as problem:
        numeral = NUMERAL.match(output, start)
        if numeral and numeral.end() > start + len(captured):  # the pattern has cut it short
            captured = numeral[0]
        return Reading(captured, line, str(problem))


def _number(match: re.Match[str], start: int, end: int, is_widened: bool) -> Measured:
    """The whole of the number of which the match has captured that part."""
    output = match.string
    numeral = _numeral_at(match, start, end)
    if not numeral:
        raise Unreadable("is not a number")
    rest = "" if is_widened else output[numeral.end() : end].strip(" .,")
    if rest and rest != "%" and not is_unit(rest):
        raise Unreadable("is not a number")
    _refuse_spaced(match, start)
    names_unit = match.end() > numeral.end() and not rest and _needs_unit(match, numeral)
    return numerals.measured(numeral, expand=not names_unit)


def _numeral_at(match: re.Match[str], start: int, end: int) -> re.Match[str] | None:
    output = match.string
    low, high = _field(match, start, end)
    for first in range(low, min(start + 1, end)):
        if first < start and not _BEGINNING.match(output, first):
            continue
        numeral = NUMERAL.match(output, first, high)
        if not numeral or numeral.end() <= start:
            continue
        if numerals.is_list(numeral["digits"] or ""):
            entry = max(output.rfind(",", first, start) + 1, first)
            comma = output.find(",", start, numeral.end())
            return NUMERAL.match(output, entry, high if comma < 0 else comma)
        return numeral
    return None


def _field(match: re.Match[str], start: int, end: int) -> tuple[int, int]:
    """How far the number may reach: up to any separator that the pattern itself asks for."""
    output = match.string
    low = max(start - _REACH, 0)
    high = len(output)
    if start > match.start() and output[start - 1] in ",:-" and _needs(match, start - 1):
        low = start
    is_in_row = low == start > 0 and output[start - 1] == ","
    if output[end : end + 1] == "," and is_in_row:
        high = end
    if end < match.end() and output[end] in ",:" and _needs(match, end):
        high = end
    return low, high


def _needs(match: re.Match[str], place: int) -> bool:
    """Whether the pattern asks for the character there, and does not just pass over it."""
    output = match.string
    other = match.re.match(f"{output[:place]}#{output[place + 1 :]}", match.start())
    return not other or _span(other) != _span(match)


def _needs_unit(match: re.Match[str], numeral: re.Match[str]) -> bool:
    """Whether the pattern asks for the unit, as one that ends in `k` asks for thousands."""
    unit = numerals.unit_after(numeral)
    return bool(unit) and _needs(match, match.string.index(unit, numeral.end()))


def _refuse_spaced(match: re.Match[str], start: int) -> None:
    """1 234.5 could be one number or two columns, unless the pattern or a word before it tells."""
    output = match.string
    for run in _SPACED.finditer(output, max(start - _REACH, 0), start + _REACH):
        if not run.start() <= start < run.end():
            continue
        space = output.index(" ", run.start())
        if match.start() <= space < match.end() and _needs(match, space):
            continue
        has_no_word = re.search(r"(^|[\n=:]) *\Z", output[: run.start()][-_REACH:])
        looks_grouped = space - run.start() < 3 and (run.start() == start or has_no_word)
        if looks_grouped or re.search(r" 0|,", run[0]):
            raise Unreadable(f"could be one number or several: print {run[0]} without spaces")
