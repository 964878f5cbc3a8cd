"""Text in which `{name}` stands for a parameter, and `{{name}}` for that text itself."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from orchestrator.errors import UserError, unknown
from orchestrator.space import units
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import Parameter, is_special, with_unit

OWN_FIELDS = "trial_id", "trial_dir", "params_file", "flags"
_GONE = "\0"  # marks an absent parameter, until what surrounds it is dropped
_WORD = rf"[^\s;&|()<>'\"{_GONE}]*"


@dataclass(frozen=True)
class Templates:
    parameters: Mapping[str, Parameter]  # by name, and by the names of vectors' entries
    written: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # options, as typed

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = "|".join(re.escape(name) for name in (*self.parameters, *OWN_FIELDS))
        return re.compile(rf"\{{(\{{\w+\}})\}}|(?<!\$)\{{({names})(?::([^{{}}\s][^{{}}]*))?\}}")

    def names_in(self, text: str) -> set[str]:
        return {match[2] for match in self._pattern.finditer(text) if match[2]}

    def check(self, key: str, text: str, *, strict: bool = True) -> None:
        """Refuses a mistyped name and a format that does not suit. A file has braces of its own."""
        known = (*self.parameters, *OWN_FIELDS)
        if _GONE in text:
            raise UserError(f"{key} holds a null character. Save any template as UTF-8")
        for word in re.findall(r"(?<!\$)\{([^{}]+)\}", self._pattern.sub("", text)):
            name = re.split("[:!]", word)[0]
            if (
                strict
                and re.fullmatch(r"[^\W\d][\w.\[\]-]*([:!]\S+)?", word)
                and (name == word or name in known or re.search(r":[.\d]*[dfeg]$", word))
            ) or (name not in known and get_close_matches(name, known, 1, 0.85)):
                raise unknown(f"name in {key}", word, known)
        for match in self._pattern.finditer(text):
            if match[3] and (own := self.parameters.get(match[2])):
                for value in getattr(own, "options", None) or [getattr(own, "low", 0)]:
                    self._text(match[2], value, match[3])

    def _text(self, name: str, value: Any, form: str | None) -> str:
        parameter = self.parameters.get(name)
        if name == "flags" and not parameter:
            return shlex.join(value)
        if isinstance(value, list):
            return ",".join(self._text(name, entry, form) for entry in value)
        if not form or (parameter and is_special(parameter, value)):
            text = with_unit(parameter, value)
            return self.written.get(name.partition("[")[0], {}).get(text, text)
        if (
            parameter
            and parameter.unit
            and form in units.UNITS
            and units.is_size(form) == units.is_size(parameter.unit)
        ):
            return str(units.count_of(value, form))
        try:
            return format(unboxed(value), form)
        except (ValueError, TypeError) as error:
            raise UserError(f"{{{name}:{form}}} cannot show {value!r}: {error}") from None

    def _marked(self, text: str, values: Mapping[str, Any]) -> str:
        def value_of(match: re.Match[str]) -> str:
            name = match[2]
            return match[1] or (
                self._text(name, values[name], match[3]) if name in values else _GONE
            )

        return self._pattern.sub(value_of, text)

    def argument(self, text: str, values: Mapping[str, Any]) -> list[str]:
        """None if it names an absent parameter, and several for `{flags}`."""
        if text == "{flags}" and "flags" not in self.parameters:
            return list(values["flags"])
        return [] if _GONE in (filled := self._marked(text, values)) else [filled]

    def words(self, text: str, values: Mapping[str, Any]) -> str:
        """Without the words that name an absent parameter."""
        marked = re.sub(f"([\"']){_GONE}\\1", _GONE, self._marked(text, values))
        return re.sub(f"(?:{_WORD}{_GONE})+{_WORD}", "", marked)

    def lines(self, text: str, values: Mapping[str, Any]) -> str:
        """Without the lines that name an absent parameter."""
        return "".join(
            line
            for line in self._marked(text, values).splitlines(keepends=True)
            if _GONE not in line
        )
