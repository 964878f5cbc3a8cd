"""A sweep's overrides as a space, with the defaults and conditions of the app's config."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from orchestrator.errors import UserError, one_of, unknown
from orchestrator.integrations.hydra.compose import dotted_keys
from orchestrator.integrations.hydra.grammar import options_of, range_of
from orchestrator.integrations.hydra.overlap import leaves, refuse_overlaps
from orchestrator.integrations.hydra.overrides import overrides
from orchestrator.space.parameters import NO_DEFAULT, Choice, Float, Int, Parameter, member
from orchestrator.trial import Trial

Compose = Callable[[list[str]], DictConfig]  # the app's config, under those overrides
_ABSENT = object()


def _value_in(config: DictConfig, key: str) -> Any:
    """The option that was chosen for a group, or a key's value."""
    if key in config.hydra.runtime.choices:
        return config.hydra.runtime.choices[key]
    try:
        found = OmegaConf.select(config, key, default=_ABSENT, throw_on_missing=True)
        return OmegaConf.to_container(found, resolve=True) if OmegaConf.is_config(found) else found
    except OmegaConfBaseException:  # it is there, but has no value yet
        return NO_DEFAULT


def _held_by(fixed: Sequence[Override]) -> dict[str, Any]:
    """The values that those overrides set, also through a mapping, by key without its `+`."""
    held = {}
    for override in fixed:
        key = override.get_key_element().lstrip("+")
        held[key] = override.value()
        held.update(leaves(key, override.value()))
    return held


def _conditions(parameter: Parameter) -> dict[str, list[Any]]:
    when = parameter.when if isinstance(parameter.when, Mapping) else {}
    return {key: value if isinstance(value, list) else [value] for key, value in when.items()}


class Search:
    """Sweep overrides as a space, and that space's points as overrides."""

    def __init__(
        self, given: Sequence[Override], swept: Mapping[str, Parameter] | None = None
    ) -> None:
        """A key that was `swept` before and now has one value is a parameter fixed at that."""
        self.space: dict[str, Parameter] = {}
        self.fixed: list[str] = []
        self.written: dict[str, dict[str, list[Any]]] = {}  # see `Metadata`
        self.given = given
        self.base: DictConfig  # the app's config, after `fit_to`
        self.variants: dict[str, DictConfig] = {}  # and under each swept `group=option`
        for override in given:
            key = override.get_key_element()
            if override.is_sweep_override():
                self.space[key] = self._parameter(override)
            elif swept and key in swept:
                self.space[key] = self._constant(override, swept[key])
            else:
                self.fixed.append(override.input_line or "")

    def _constant(self, given: Override, before: Parameter) -> Parameter:
        value: Any = given.value()
        if not isinstance(before, Choice) and type(value) in (int, float):
            return (Float if isinstance(before, Float) or value % 1 else Int)(value, value)
        text = given.get_value_element_as_str()
        option = text if isinstance(value, list | dict) else value
        self.written[given.get_key_element()] = {json.dumps(option): [text, value]}
        return Choice([option])

    def _parameter(self, given: Override) -> Parameter:
        if numbers := range_of(given):
            return numbers
        options = self.written[given.get_key_element()] = options_of(given)
        return Choice([json.loads(option) for option in options])

    def _base(self, compose: Compose, groups: list[str]) -> tuple[dict[str, str], DictConfig]:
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
        chosen, base = self._base(app.compose, groups)
        variants = {  # composing each also finds a mistyped option
            group: {
                text: app.compose([*self.fixed, *(chosen | {group: f"{group}={text}"}).values()])
                for text, _ in self.written[group].values()
            }
            for group in groups
        }
        self.base = base
        for group in filter(app.is_group, variants):
            self.variants |= {f"{group}={text}": config for text, config in variants[group].items()}
        held = _held_by(earlier)
        every = [base, *(config for configs in variants.values() for config in configs.values())]
        for key, parameter in self.space.items():
            values = [
                v for config in every if (v := _value_in(config, key.lstrip("+"))) is not _ABSENT
            ]
            if not values and key[0] != "+":
                known = dotted_keys(OmegaConf.to_container(base))  # type: ignore[arg-type]
                raise unknown("key", key, [k for k in known if not k.startswith("hydra")])
            condition = when.get(key) or (self._owners(key, variants) if key[0] != "+" else None)
            values = [held[key.lstrip("+")]] if key.lstrip("+") in held else values
            default = self._default(key, values[0]) if values else NO_DEFAULT
            self.space[key] = replace(parameter, default=default, when=condition or None)
        refuse_overlaps(self.given, self.space, app.is_group, self._never_both)

    def _never_both(self, first: str, second: str) -> bool:
        """Whether their conditions keep two keys from being set in one job."""
        if first not in self.space or second not in self.space:
            return False
        ours, theirs = _conditions(self.space[first]), _conditions(self.space[second])
        return any(
            not any(value in theirs[parent] for value in ours[parent])
            for parent in ours.keys() & theirs.keys()
        )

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
