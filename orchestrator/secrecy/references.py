"""The text that stands for a variable in a stored config: `${oc.env:NAME,default}`.

The default is percent-encoded. A second colon, as in `${oc.env::`, makes the text no reference.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

REFERENCE = re.compile(r"\$\{oc\.env: *([A-Za-z_]\w*) *(?:,([^{}]*))?\}")
_OPENING = "${oc.env:"

# The keys of a config that keep their references. The others define the study.
KEPT = (
    "task.env",
    "task.command",
    "task.setup",
    "task.teardown",
    "task.space.*.arg",
    "task.switches.forms",
    "ray.runtime_env",
    "ray.address",
    "mlflow.uri",
    "warm_start",
    "related",
)


@dataclass(frozen=True)
class Reference:
    name: str
    default: str | None = None  # it may hold references itself

    @classmethod
    def of(cls, match: re.Match[str]) -> "Reference":
        name, default = match.groups()
        if default:
            default = unquote(default.strip().strip("'\""))
        return cls(name, default)

    def __str__(self) -> str:
        default = "" if self.default is None else "," + quote(self.default, safe="/:=+")
        return f"{_OPENING}{self.name}{default}}}"


def escaped(text: str) -> str:
    """Marks a text as meant literally, so that nothing in it is taken for a reference."""
    return text.replace(_OPENING, f"{_OPENING}:")


def unescaped(text: str) -> str:
    return text.replace(f"{_OPENING}:", _OPENING)


def substituted(text: str, value_of: Callable[[Reference, str], str]) -> str:
    """`value_of` is also given the text before the reference. What it returns is not read again."""
    pieces = []
    done = 0
    for match in REFERENCE.finditer(text):
        pieces.append(unescaped(text[done : match.start()]))
        pieces.append(value_of(Reference.of(match), text[: match.start()]))
        done = match.end()
    return "".join([*pieces, unescaped(text[done:])])


def each_text(tree: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """A copy in which each text is changed. `change` also gets its key, or the option before it."""
    if isinstance(tree, Mapping):
        return {name: each_text(value, change, str(name)) for name, value in tree.items()}
    if isinstance(tree, list | tuple):
        options = ["", *(word if re.fullmatch(r"-[\w.-]+", str(word)) else "" for word in tree)]
        return [each_text(word, change, key) for word, key in zip(tree, options, strict=False)]
    return change(tree, key) if isinstance(tree, str) else tree


def each_kept(config: Any, change: Callable[[Any, str], Any]) -> Any:
    """A copy in which the value of each key of `KEPT` is changed. `change` also gets that key."""
    for key in KEPT:
        config = _changed_at(config, key.split("."), change, [])
    return config


def _changed_at(
    tree: Any, rest: list[str], change: Callable[[Any, str], Any], passed: list[str]
) -> Any:
    if not rest:
        return change(tree, ".".join(passed))
    if not isinstance(tree, dict):
        return tree
    changed = dict(tree)
    for name, value in tree.items():
        if rest[0] in ("*", name):
            changed[name] = _changed_at(value, rest[1:], change, [*passed, str(name)])
    return changed
