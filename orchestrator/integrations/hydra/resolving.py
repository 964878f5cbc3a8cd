"""Resolves a config, but for the references to variables that wait until trials run."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from orchestrator.secrecy.references import Reference, each_kept, each_text, escaped

_NO_DEFAULT = object()
_COLLECTIONS = "task.env", "task.command", "task.setup", "task.teardown", "ray.runtime_env"


class _Deferred:
    """Stands in for `oc.env`. It gives plain words, which other resolvers pass on as they are."""

    def __init__(self) -> None:
        self._stem = f"env{uuid.uuid4().hex}"
        self._references: list[Reference] = []

    def word_for(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)) or self._stem in name:
            raise KeyError(name)  # which has it resolved at once
        self._references.append(Reference(name, self._default_text(default)))
        return f"{self._stem}n{len(self._references) - 1}n"

    def _default_text(self, default: Any) -> str | None:
        if default is _NO_DEFAULT:
            return None
        return self.text("" if default is None else str(default))

    def text(self, text: str, _key: str = "") -> str:
        """Puts the references back in place of their words."""
        word = rf"{self._stem}n(\d+)n"
        return re.sub(word, lambda match: str(self._references[int(match[1])]), escaped(text))

    @contextmanager
    def installed(self) -> Iterator[None]:
        OmegaConf.register_new_resolver("oc.env", self.word_for, replace=True)
        try:
            yield
        finally:
            OmegaConf.register_new_resolver("oc.env", oc.env, replace=True)


def _plain(value: Any) -> Any:
    if OmegaConf.is_config(value):
        return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
    return value


def _with_references(parent: Any, key: Any, *, is_collection: bool = False) -> Any:
    """The value of `parent[key]`, resolved but for its references to variables.

    A variable that chooses a key, or that holds a whole list, cannot wait and is read now.
    """
    deferred = _Deferred()
    with suppress(OmegaConfBaseException), deferred.installed():
        value = _plain(parent[key])
        if not (is_collection and isinstance(value, str)):
            return each_text(value, deferred.text)
    node = parent[key]
    if OmegaConf.is_dict(node):
        return {name: _with_references(node, name) for name in node}
    if OmegaConf.is_list(node):
        return [_with_references(node, place) for place in range(len(node))]
    return each_text(node, deferred.text)


def _resolved(node: DictConfig, kept: set[str], prefix: str = "") -> dict[Any, Any]:
    """`kept` has the dotted keys whose values keep their references."""
    found = {}
    for name in node:
        key = f"{prefix}{name!s}"
        if key in kept:
            found[name] = _with_references(node, name, is_collection=key in _COLLECTIONS)
        elif key != "hydra":
            value = node[name]
            is_section = OmegaConf.is_dict(value)
            found[name] = _resolved(value, kept, f"{key}.") if is_section else _plain(value)
    return found


def resolved(config: DictConfig) -> dict[str, Any]:
    """The config as plain values, without Hydra's own settings."""
    kept: set[str] = set()
    each_kept(OmegaConf.to_container(config), lambda _, key: kept.add(key))
    return _resolved(config, kept)
