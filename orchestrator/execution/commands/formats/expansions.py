"""Shows a reference to a variable as a shell's own, such as "$PW", in place of its value.

While a command is filled in, a token stands for the reference. Its ends are letters outside ASCII,
so `shlex.quote` always puts it in single quotes, and nothing escapes it.
"""

import re
import shlex

from orchestrator.secrecy.recognition import PREFIX
from orchestrator.secrecy.references import REFERENCE, Reference, substituted

_END = "\u01c1"
TOKEN = re.compile(f"{_END}((?:[0-9a-f]{{2}})+){_END}")


def token_for(reference: Reference) -> str:
    return f"{_END}{str(reference).encode().hex()}{_END}"


def _expansion(reference: Reference, *, is_alone: bool = False) -> str:
    """The shell's reference to the variable, for a place between double quotes."""
    name, default = reference.name, reference.default
    if default is not None:
        pieces = substituted(default, lambda inner, _: token_for(inner))
        quoted = re.sub(r'[\\$`"}]', r"\\\g<0>", pieces)
        return f"${{{name}-{in_double_quotes(quoted)}}}"
    if name.startswith(PREFIX):  # its user may not know of it, so the shell should say
        return f"${{{name}?}}"
    return f"${name}" if is_alone else f"${{{name}}}"


def _reference(token: re.Match[str]) -> Reference:
    match = REFERENCE.fullmatch(bytes.fromhex(token[1]).decode())
    assert match
    return Reference.of(match)


def in_double_quotes(text: str) -> str:
    return TOKEN.sub(lambda token: _expansion(_reference(token)), text)


def in_single_quotes(text: str, reopening: str = "'") -> str:
    """Each token leaves the quotes. Those that would then hold nothing are left out."""

    def outside(token: re.Match[str]) -> str:
        return f"""'"{_expansion(_reference(token), is_alone=True)}"{reopening}"""

    expanded = TOKEN.sub(outside, text)
    if re.match(f"'{TOKEN.pattern}", text):
        expanded = expanded.removeprefix("''")
    if re.search(f"{TOKEN.pattern}'\\Z", text):
        expanded = expanded.removesuffix("''")
    return expanded


def as_word(text: str) -> str:
    return in_single_quotes(shlex.quote(text))
