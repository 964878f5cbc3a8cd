"""Reads the search grammar of Hydra's Optuna sweeper as a space."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from orchestrator.errors import UserError, one_of, unknown
from orchestrator.integrations.hydra.compose import dotted_keys
from orchestrator.integrations.hydra.overrides import override, overrides
from orchestrator.space.parameters import NO_DEFAULT, Choice, Float, Int, Parameter, member
from orchestrator.trial import Trial

Compose = Callable[[list[str]], DictConfig]  # the app's config, under those overrides
_ABSENT = object()


def from_search_space(key: str, given: Any) -> str:
    """An entry of the older `search_space`, as an override."""
    if not isinstance(given, Mapping):
        raise UserError(f"search_space.{key} needs a `type`. Or write it under `params`")
    kind = one_of(f"type in search_space.{key}", given.get("type"), ["int", "float", "categorical"])
    try:
        if kind == "categorical":
            options = (override("_", option)[2:] for option in given["choices"])
            return f"{key}=choice({','.join(options)})"
        ends = f"{given['low']},{given['high']}"
    except KeyError as missing:
        raise UserError(f"search_space.{key} needs {missing}") from None
    sweep = (
        f"{kind}(range({ends},{given['step']}))"
        if given.get("step")
        else f"{kind}(interval({ends}))"
    )
    return f"{key}=tag(log,{sweep})" if given.get("log") else f"{key}={sweep}"


def _value_in(config: DictConfig, key: str) -> Any:
    """The option that was chosen for a group, or a key's value."""
    if key in config.hydra.runtime.choices:
        return config.hydra.runtime.choices[key]
    try:
        found = OmegaConf.select(config, key, default=_ABSENT, throw_on_missing=True)
        return OmegaConf.to_container(found, resolve=True) if OmegaConf.is_config(found) else found
    except OmegaConfBaseException:  # it is there, but has no value yet
        return NO_DEFAULT


class Search:
    """Sweep overrides as a space, and that space's points as overrides."""

    def __init__(
        self, given: Sequence[Override], swept: Mapping[str, Parameter] | None = None
    ) -> None:
        """A key that was `swept` before and now has one value is a parameter fixed at that."""
        self.space: dict[str, Parameter] = {}
        self.fixed: list[str] = []
        self.written: dict[str, dict[str, list[Any]]] = {}  # see `Metadata`
        for own in {(own.key_or_group, own.package): own for own in given}.values():
            if own.is_sweep_override():
                self.space[own.get_key_element()] = self._parameter(own)
            elif before := (swept or {}).get(key := own.get_key_element()):
                self.space[key] = self._constant(own, before)
            else:
                self.fixed.append(own.input_line or "")

    def _constant(self, given: Override, before: Parameter) -> Parameter:
        value: Any = given.value()
        if not isinstance(before, Choice) and type(value) in (int, float):
            return (Float if isinstance(before, Float) or value % 1 else Int)(value, value)
        text = given.get_value_element_as_str()
        option = text if isinstance(value, list | dict) else value
        self.written[given.get_key_element()] = {json.dumps(option): [text, value]}
        return Choice([option])

    def _parameter(self, given: Override) -> Parameter:
        sweep: Any = given.value()
        if given.is_interval_sweep():
            kind = Int if isinstance(sweep.start, int) and isinstance(sweep.end, int) else Float
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)
        if given.is_range_sweep() and not sweep.shuffle:  # its end is included, as in Optuna's
            whole_numbers = all(isinstance(v, int) for v in (sweep.start, sweep.stop, sweep.step))
            read: Any = int if whole_numbers else float
            start, stop, step = map(read, (sweep.start, sweep.stop, sweep.step))
            return (Int if whole_numbers else Float)(start, stop, step=step)
        sweep.shuffle = False  # the order means nothing, but is part of the study's identity
        options = self.written[given.get_key_element()] = {}
        for text in given.sweep_iterator(Transformer.str):
            value = OverridesParser.create().parse_override(f"key={text}").value()
            options[json.dumps(text if isinstance(value, list | dict) else value)] = [text, value]
        return Choice([json.loads(option) for option in options])

    def _own(self, compose: Compose, groups: list[str]) -> tuple[dict[str, str], DictConfig]:
        """The app's config, and the options that it takes for that: those of the groups that are
        settled, and the first of each group that it leaves open."""
        firsts = {key: f"{key}={next(iter(self.written[key].values()))[0]}" for key in groups}
        chosen = {key: firsts[key] for key in groups if len(self.written[key]) == 1}
        while True:
            try:
                return chosen, compose([*self.fixed, *chosen.values()])
            except ConfigCompositionException as error:
                lacking = re.match(r"You must specify '(.*?)'", str(error))
                if not lacking or lacking[1] not in firsts.keys() - chosen.keys():
                    raise
                chosen[lacking[1]] = firsts[lacking[1]]

    def fit_to(self, app: Any, when: Any, earlier: Sequence[Override] = ()) -> None:
        """Takes the app's own values as defaults, or those at which `earlier` overrides held a key.

        A key exists under the options that have it.
        """
        if not isinstance(when := when or {}, Mapping):
            raise UserError("`when` maps a key to its condition, like {momentum: {solver: sgd}}")
        for key in when:
            one_of("key in `when`", key, self.space)
        groups = [key for key in self.written if app.is_group(key) or key[0] == "+"]
        chosen, own = self._own(app.compose, groups)
        variants = {  # composing each also finds a mistyped option
            group: {
                text: app.compose([*self.fixed, *(chosen | {group: f"{group}={text}"}).values()])
                for text, _ in self.written[group].values()
            }
            for group in groups
        }
        held = {own.get_key_element(): own.value() for own in earlier}
        every = [own, *(config for configs in variants.values() for config in configs.values())]
        for key, parameter in self.space.items():
            values = [
                v for config in every if (v := _value_in(config, key.lstrip("+"))) is not _ABSENT
            ]
            if not values and key[0] != "+":
                known = dotted_keys(OmegaConf.to_container(own))  # type: ignore[arg-type]
                raise unknown("key", key, [k for k in known if not k.startswith("hydra")])
            condition = when.get(key) or (self._owners(key, variants) if key[0] != "+" else None)
            values = [held[key]] if key in held else values
            default = self._default(key, values[0]) if values else NO_DEFAULT
            self.space[key] = replace(parameter, default=default, when=condition or None)

    def _owners(self, key: str, variants: dict[str, dict[str, DictConfig]]) -> dict[str, list[Any]]:
        found = {}
        for group, configs in variants.items():
            having = [
                json.loads(option)
                for option, (text, _) in self.written[group].items()
                if _value_in(configs[text], key) is not _ABSENT
            ]
            if 0 < len(having) < len(configs) and group != key:
                found[group] = having
        return found

    def _default(self, key: str, value: Any) -> Any:
        """A structured config has converted its value, as to an enum or a path."""
        typed = value.name if isinstance(value, Enum) else str(value)
        for option, (text, meant) in self.written.get(key, {}).items():
            if text == typed or (isinstance(meant, list | dict) and meant == value):
                return json.loads(option)
        with suppress(UserError):
            return member(self.space[key], value)
        return NO_DEFAULT

    def overrides(self, trial: Trial) -> list[str]:
        return self.fixed + overrides(trial.params, self.written)
