"""Replaces the secrets that are written out in a config with references."""

import re
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from orchestrator.secrecy import urls
from orchestrator.secrecy.mask import Mask
from orchestrator.secrecy.recognition import announces_secret, could_be_secret, is_secret_name
from orchestrator.secrecy.references import REFERENCE, Reference, each_kept, each_text

_WHOLE = re.compile(r"""(?s)(-[\w.-]+)=(.+)|\+{0,2}([\w.]+)=(?!['"])([^\s;&|<>]+)""")
_WITHIN = re.compile(  # only what a shell would take as it stands
    r"""(?<![\w.-])(?=((?P<key>--?[\w.-]+ +(?!-)|[\w.-]+=|"[\w.-]+": ?|Bearer )"""
    r"""(?P<value>(?<=[=: ])'[^']+'|"[^"$`\\]+"|[^\s'"$`\\;&|<>(){}]+(?![^\s'";&|<>)]))))"""
)
_UNLIKELY = re.compile(r"(?=.*[a-zA-Z])(?=.*[^a-zA-Z])[\w.+@!%^=/-]{6,}")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|\A\$")


def read_source(config: Any) -> Any:
    """The file that a stored config came from, as it is now, with every value as text."""
    try:
        return yaml.load(Path(config["source"]["file"]).read_bytes(), yaml.BaseLoader)
    except (OSError, LookupError, TypeError, yaml.YAMLError, RecursionError):
        return None


class Literals:
    """`found` gathers the secrets, by the variables that stand for them."""

    def __init__(self) -> None:
        self.found: dict[str, str] = {}

    def mask(self) -> Mask:
        return Mask({value: name for name, value in self.found.items()})

    def in_config(self, config: Any) -> Any:
        """A copy of the config, with references in place of its secrets."""
        return self.repeated_in(each_kept(config, self.at_key))

    def repeated_in(self, config: Any) -> Any:
        """Replaces known secrets in other places too, but not a plain word like `postgres`."""
        names = self.mask().names
        mask = Mask({value: names[value] for value in names if _UNLIKELY.fullmatch(value)})

        def outside_references(text: str, _key: str) -> str:
            pieces = re.split(r"(\$\{[^{}]*\})", text)
            pieces[::2] = map(mask.text, pieces[::2])
            return "".join(pieces)

        return each_kept(config, lambda tree, _: each_text(tree, outside_references))

    def in_defaults(self, config: Any) -> Any:
        """Replaces the secrets in the defaults of the config's references."""
        return each_kept(config, lambda tree, _: each_text(tree, self._in_defaults))

    def at_key(self, tree: Any, key: str) -> Any:
        """Replaces the secrets in what the config has under that key."""
        if key.startswith(("task.space", "task.switches")):  # these texts are split into words
            return each_text(tree, lambda text, _: self._within(text))
        if isinstance(tree, str) and key in ("ray.address", "mlflow.uri", "warm_start"):
            return self._in_address(tree)
        if key == "related":
            return each_text(tree, lambda text, _: self._in_address(text))
        if isinstance(tree, dict) and key == "task.env":
            tree = {name: _pin_as_text(name, value) for name, value in tree.items()}
        return each_text(tree, self.in_text, key.rpartition(".")[2])

    def in_text(self, text: str, key: str = "") -> str:
        """Replaces the secrets in a word of a command, or in a key's value."""
        is_option = key.startswith("-") and text.startswith("-")
        if is_secret_name(key) and _is_literal(text) and not is_option:
            return self._reference(urls.variable_name(key), text)
        if whole := _WHOLE.fullmatch(text):
            name, value = filter(None, whole.groups())
            if is_secret_name(name) and _is_literal(value):
                return text.removesuffix(value) + self._reference(urls.variable_name(name), value)
        return self._within(text)

    def _reference(self, name: str, value: str) -> str:
        """Two secrets of one name are told apart by a number."""
        names = (name if number == 1 else f"{name}_{number}" for number in count(1))
        free = next(name for name in names if self.found.get(name, value) == value)
        self.found[free] = value
        return str(Reference(free))

    def _in_address(self, url: str) -> str:
        match = urls.password_in(url)
        if not match or "${" in match["password"] or match["password"] == urls.STARS:
            return url
        reference = self._reference(urls.variable_for(match), match["password"])
        return url[: match.start("password")] + reference + url[match.end() :]

    def _within(self, text: str) -> str:
        text = urls.PASSWORD.sub(self._in_url, text)
        pieces = []
        done = 0
        for match in _WITHIN.finditer(text):
            start, end = match.span("value")
            if text[start] in "'\"":
                start, end = start + 1, end - 1
            if start >= done and announces_secret(match["key"]) and _is_literal(text[start:end]):
                name = urls.variable_name(match["key"])
                pieces += [text[done:start], self._reference(name, text[start:end])]
                done = end
        return "".join([*pieces, text[done:]])

    def _in_url(self, match: re.Match[str]) -> str:
        password = match["password"]
        is_for_shell = " " in match.string and re.search(r"['$`\\]", password)
        if is_for_shell or _PLACEHOLDER.search(password) or password == urls.STARS:
            return match[0]
        return urls.with_password(match, self._reference(urls.variable_for(match), password))

    def _in_defaults(self, text: str, key: str) -> str:
        return REFERENCE.sub(partial(self._in_default, key), text)

    def _in_default(self, key: str, match: re.Match[str]) -> str:
        reference = Reference.of(match)
        if not reference.default:
            return match[0]
        is_announced = announces_secret(f"{key}={match.string[: match.start()]}")
        if (is_announced or is_secret_name(reference.name)) and _is_literal(reference.default):
            default = self._reference(urls.variable_name(reference.name), reference.default)
        else:
            default = self._in_defaults(self._within(reference.default), key)
        return str(Reference(reference.name, default))


def _is_literal(value: str) -> bool:
    return could_be_secret(value) and not _PLACEHOLDER.search(value)


def _pin_as_text(name: Any, value: Any) -> Any:
    return str(value) if type(value) is int and is_secret_name(str(name)) else value
