"""Fills in a shell's script, and quotes each value for the place where it stands."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from orchestrator.execution.commands.formats import expansions
from orchestrator.execution.commands.formats.marks import MARK, Slot, Slots
from orchestrator.execution.commands.formats.runners import is_shell, reads_input, scripts_among

Quote = Callable[[Slot], str]
_ENDS_WORD = " \t\n;&|()<>"
_HERE_DOCUMENT = re.compile(r"""<<(?!<)(-?)[ \t]*((?:[^\s;&|()<>'"]|'[^']*'|"[^"]*")+)""")
_ARITHMETIC = re.compile(r"\(\((?:[^()]|\([^()]*\))*\)\)")


def fill(script: str, slots: Slots, *, is_local: bool = True) -> str:
    """`is_local` says whether the shell that reads it has our variables."""
    script = _with_free_delimiters(script, slots)
    slots = dict(slots)  # the parser changes them
    _Parser(script, slots, is_local).commands()
    return MARK.sub(lambda mark: slots[mark[0]].text, script)


def _expanded(text: str, quote: Quote) -> str:
    """With the shell's own references in place of any tokens, in text that was quoted so."""
    sample = quote(Slot("", "$'"))
    if "\\$" in sample:
        return expansions.in_double_quotes(text)
    return expansions.in_single_quotes(text, "$'" if sample == "$\\'" else "'")


def _with_free_delimiters(script: str, slots: Slots) -> str:
    """Renames the end of any here-document that a line of a value would end."""
    lines = {line.lstrip("\t") for slot in slots.values() for line in slot.text.split("\n")}
    for opening in reversed(list(_HERE_DOCUMENT.finditer(script))):
        name = free = _delimiter(opening)
        while free in lines:
            free += "_"
        rest, has_end = re.subn(
            rf"(?m)^\t*{re.escape(name)}$", free, script[opening.end() :], count=1
        )
        if has_end and free != name:
            script = script[: opening.start(2)] + opening[2].replace(name, free) + rest
    return script


def _delimiter(opening: re.Match[str]) -> str:
    return re.sub(r"""['"\\]""", "", opening[2])


def _backslashed(special: str, slot: Slot) -> str:
    return re.sub(f"[{re.escape(special)}]", r"\\\g<0>", slot.text)


_in_double_quotes = partial(_backslashed, '\\$`"')
_in_dollar_quotes = partial(_backslashed, "\\'")
_in_here_document = partial(_backslashed, "\\$`")


def _in_single_quotes(slot: Slot) -> str:
    return slot.text.replace("'", "'\\''")


def _as_word(slot: Slot) -> str:
    return shlex.quote(slot.text)


def _as_words(slot: Slot) -> str:
    """`{flags}` is quoted already, unless an inner shell is to split it."""
    return _as_word(slot) if slot.is_quoted else slot.text


def _always_quoted(slot: Slot) -> str:
    return f'"{_in_double_quotes(slot)}"'


def _in_comment(slot: Slot) -> str:
    return slot.text.replace("\n", " ")


def _in_arithmetic(slot: Slot) -> str:
    if not re.fullmatch(r"[\w.,+-]*", slot.text):
        slot.refuse("in a shell's arithmetic")
    return slot.text


def _without_tabs(slot: Slot) -> str:
    if re.search(r"(?m)^\t", slot.text):
        slot.refuse("after <<-, which strips tabs")
    return slot.text


@dataclass(frozen=True)
class _Pending:
    """A here-document, whose text begins on the next line."""

    opening: re.Match[str]
    command: list[str]  # its words, which may not all have been read yet


class _Parser:
    """Quotes the text of each slot in `slots` as it passes that slot's mark.

    A word may be a script itself, as in `bash -c '...'`. Its values are then quoted for the inner
    shell first, so a command's quoting waits until its last word has been read.
    """

    def __init__(self, text: str, slots: Slots, is_local: bool) -> None:
        self.is_local = is_local
        self.text = text
        self.slots = slots
        self.place = 0
        self.waiting: list[tuple[str, Quote]] = []

    def commands(self, *, is_nested: bool = False) -> None:
        """Reads to the end, or past the parenthesis that ends a `$(`."""
        outer = self.waiting
        self.waiting = []
        words: list[str] = []
        documents: list[_Pending] = []
        opened: list[str] = []  # each `(` and `case` that has not ended
        while char := self._next():
            if self._passes_over(words, documents):
                continue
            if char not in _ENDS_WORD:
                words.append(self._word())
                _track_case(words, opened)
                continue
            self.place += 1
            if char in " \t<>":
                continue
            self._end_command(words)
            words = []
            if char == "\n":
                while documents:
                    self._here_document(documents.pop(0))
            elif char == ")" and is_nested and not opened:
                break
            _track_parenthesis(char, opened)
        self._end_command(words)
        self.waiting = outer

    def _next(self) -> str:
        return self.text[self.place : self.place + 1]

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        match = re.compile(pattern).match(self.text, self.place)
        if match:
            self.place = match.end()
        return match

    def _passes_over(self, words: list[str], documents: list[_Pending]) -> bool:
        """Reads what is neither a word nor a separator, and says whether that came next."""
        if comment := self._take(r"#.*"):
            self._quote(comment[0], _in_comment)
        elif opening := self._take(_HERE_DOCUMENT):
            documents.append(_Pending(opening, words))
        elif _ARITHMETIC.match(self.text, self.place):
            self._arithmetic()
        else:
            return bool(self._take(r"<<<|[<>]&|\\\n"))
        return True

    def _end_command(self, words: list[str]) -> None:
        for index in scripts_among(words):
            _Parser(words[index], self.slots, self.is_local and is_shell(words)).commands()
        self._flush()

    def _flush(self) -> None:
        while self.waiting:
            text, quote = self.waiting.pop(0)
            self._quote(text, quote)
            if not self.is_local:
                continue
            for mark in MARK.findall(text):
                slot = self.slots[mark]
                self.slots[mark] = replace(slot, text=_expanded(slot.text, quote))

    def _quote(self, text: str, quote: Quote) -> None:
        for mark in MARK.findall(text):
            slot = self.slots[mark]
            if not slot.is_raw:
                self.slots[mark] = replace(slot, text=quote(slot), is_quoted=True)

    def _word(self, ends: str = _ENDS_WORD) -> str:
        """Reads a word, and returns it without its quotes and its substitutions."""
        start = self.place
        pieces = []
        while (char := self._next()) and char not in ends:
            if MARK.match(char):
                pieces.append(self._bare_mark(start))
            elif quoted := self._take(r"'([^']*)'?"):
                pieces.append(quoted[1])
                self.waiting.append((quoted[1], _in_single_quotes))
            elif quoted := self._take(r"(?s)\$'((?:\\.|[^'\\])*)'?"):
                pieces.append(quoted[1])
                self.waiting.append((quoted[1], _in_dollar_quotes))
            elif self._take('"'):
                pieces.append(self._expanded('"', _in_double_quotes))
            elif escaped := self._take(r"(?s)\\(.)"):
                pieces.append(escaped[1])
                self.waiting.append((escaped[1], lambda slot: "\n" + _as_word(slot)))
            else:
                pieces.append(self._substitution(is_quoted=False))
        return "".join(pieces)

    def _bare_mark(self, word_start: int) -> str:
        mark = self._next()
        before = self.text[word_start : self.place]
        self.place += 1
        if self.slots[mark].is_flags and not before and self._next() in _ENDS_WORD:
            self.waiting.append((mark, _as_words))
        elif self._next() in ("<", ">") or re.search(r"\$\w+\Z", before):
            self.waiting.append((mark, _always_quoted))  # or 2>file and $a2 would be read as one
        else:
            self.waiting.append((mark, _as_word))
        return mark

    def _expanded(self, end: str, quote: Quote) -> str:
        """Reads text in which only substitutions and backslashes are special, past its end."""
        pieces = []
        while self._next() and not (end and self._take(end)):
            if found := self._take(rf"(\\?)({MARK.pattern})"):
                pieces.append(found[0])
                self.waiting.append((found[2], partial(_after, found[1], quote)))
            elif escaped := self._take(rf"\\([\\$`{end}])"):
                pieces.append(escaped[1])
            else:
                pieces.append(self._substitution(is_quoted=True, is_in_string=bool(end)))
        return "".join(pieces)

    def _substitution(self, *, is_quoted: bool, is_in_string: bool = False) -> str:
        """Reads a substitution or one plain character, and returns what stands for it."""
        char = self._next()
        if self._take(r"\$(?=\(\()"):
            self._arithmetic()
        elif self._take(r"\$\("):
            self.commands(is_nested=True)
        elif backticks := self._take(r"(?s)`((?:\\.|[^`\\])*)`?"):
            special = '\\$`"' if is_in_string else "\\$`"
            script = re.sub(rf"\\([{re.escape(special)}])", r"\1", backticks[1])
            _Parser(script, self.slots, self.is_local).commands()
            self._quote(script, partial(_backslashed, special))
        elif self._take(r"\$\{"):
            self._default(is_quoted)
        else:
            self.place += 1
            return char
        return "_"

    def _default(self, is_quoted: bool) -> None:
        """Reads the rest of `${name:-default}`."""
        if is_quoted:
            while self._next() not in ("", "}"):
                if mark := self._take(MARK):
                    self._quote(mark[0], _always_quoted)
                elif self._take('"'):
                    self._expanded('"', _in_double_quotes)
                elif not self._take(r"\\[\\$`\"}]"):
                    self._substitution(is_quoted=True)
        else:
            self._word(ends="}")
        self._take(r"\}")

    def _arithmetic(self) -> None:
        depth = 0
        while char := self._next():
            self._quote(char, _in_arithmetic)
            self._substitution(is_quoted=True)
            if char == "(":
                depth += 1
            elif char == ")":
                depth -= 1
            if not depth:
                return

    def _here_document(self, document: _Pending) -> None:
        opening = document.opening
        tabs = r"\t*" if opening[1] else ""
        found = self._take(rf"(?ms)(.*?)(^{tabs}{re.escape(_delimiter(opening))}$|\Z)")
        assert found
        body = _Parser(found[1], self.slots, self.is_local)
        is_literal = opening[2] != _delimiter(opening)
        given = body.text if is_literal else body._expanded("", _in_here_document)
        if reads_input(document.command):
            _Parser(given, self.slots, self.is_local and is_shell(document.command)).commands()
        body._flush()
        if tabs:
            self._quote(body.text, _without_tabs)


def _after(backslash: str, quote: Quote, slot: Slot) -> str:
    """A backslash before the value is doubled, so that it escapes no character of that."""
    return backslash + quote(slot)


def _track_case(words: Sequence[str], opened: list[str]) -> None:
    if words[-3:-2] == ["case"] and words[-1] == "in":
        opened.append("case")
    elif words == ["esac"] and opened[-1:] == ["case"]:
        opened.pop()


def _track_parenthesis(char: str, opened: list[str]) -> None:
    """Within `case`, a `)` without a `(` ends a pattern."""
    if char == "(":
        opened.append(char)
    elif char == ")" and opened[-1:] == ["("]:
        opened.pop()
