"""A sweep's overrides as a space, with the defaults and conditions of the app's config."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of, unknown
from orchestrator.integrations.hydra.app_configs import ABSENT, AppConfigs, value_in
from orchestrator.integrations.hydra.grammar import Options, options_of, range_of
from orchestrator.integrations.hydra.groups import dotted_keys
from orchestrator.integrations.hydra.overlap import leaves, refuse_overlaps
from orchestrator.integrations.hydra.overrides import overrides
from orchestrator.integrations.hydra.workloads import WorkloadKey
from orchestrator.space.parameters import NO_DEFAULT, Choice, Float, Int, Parameter, member
from orchestrator.trial import Trial


class Search:
    """Sweep overrides as a space, and that space's points as overrides."""

    def __init__(
        self, given: Sequence[Override], swept: Mapping[str, Parameter] | None = None
    ) -> None:
        """A key that was `swept` before and now has one value is a parameter fixed at that."""
        self.given = given
        self.space: dict[str, Parameter] = {}
        self.fixed: list[str] = []  # the overrides that every job gets
        self.written: dict[str, Options] = {}  # how the user wrote the options of each choice
        self.base: DictConfig  # the app's config, after `fit_to`
        self.variants: dict[str, DictConfig] = {}  # and under each swept `group=option`
        self.workload_key: WorkloadKey | None = None
        for override in given:
            key = override.get_key_element()
            if override.is_sweep_override():
                self.space[key] = self._parameter(override)
            elif swept and key in swept:
                self.space[key] = self._constant(override, swept[key])
            else:
                self.fixed.append(override.input_line or "")

    def overrides(self, trial: Trial) -> list[str]:
        """All that the trial's job gets."""
        lines = self.fixed + overrides(trial.params, self.written)
        if self.workload_key and trial.workload is not None:
            lines.append(self.workload_key.override(trial.workload))
        return lines

    def fit_to(self, app: Any, when: Any, earlier: Sequence[Override] = ()) -> None:
        """Gives each parameter its default and its condition.

        The default is the value at which `earlier` overrides held the key, or else the app's own.
        Unless `when` gives a condition, a key is tuned under the options whose configs have it.
        """
        conditions = self._checked_conditions(when)
        configs = self._compose(app)
        held = _held_by(earlier)
        for key, parameter in self.space.items():
            bare_key = key.lstrip("+")
            value = configs.first_value(bare_key)
            if value is ABSENT and not _is_added(key):
                raise unknown("key", key, _app_keys(configs.base))
            default = self._value_for(key, held.get(bare_key, value))
            condition = conditions.get(key) or self._options_having(key, configs)
            self.space[key] = replace(parameter, default=default, when=condition or None)
        refuse_overlaps(self.given, self.space, app.is_group, self._never_both)
        if self.workload_key:
            self.workload_key.check_free(self.given)

    def has_key(self, key: str) -> bool:
        """Whether an override may set it. Call it after `fit_to`."""
        return _is_added(key) or value_in(self.base, key) is not ABSENT

    def unknown_key(self, kind: str, key: str) -> UserError:
        return unknown(kind, key, _app_keys(self.base))

    def believe(self, beliefs: Mapping[str, Any]) -> None:
        """Gives parameters their `likely`. A key that an override fixes has no use for its own."""
        overrides_by_key = {given.get_key_element().lstrip("+"): given for given in self.given}
        for name, likely in beliefs.items():
            given = overrides_by_key[one_of("key in `likely`", name.lstrip("+"), overrides_by_key)]
            if not given.is_sweep_override():
                continue
            key = given.get_key_element()
            if key in self.written:
                likely = self._likely_options(key, likely)
            self.space[key] = replace(self.space[key], likely=likely)

    def _likely_options(self, key: str, likely: Any) -> Any:
        """The options as the study knows them. One that is unknown stays, for a space to refuse."""
        whole = self._value_for(key, likely)
        if whole is not NO_DEFAULT:
            return [whole]
        if not isinstance(likely, list):
            return likely
        options = []
        for entry in likely:
            option = self._value_for(key, entry)
            options.append(entry if option is NO_DEFAULT else option)
        return options

    def _parameter(self, given: Override) -> Parameter:
        if numbers := range_of(given):
            return numbers
        options = options_of(given)
        self.written[given.get_key_element()] = options
        return Choice([json.loads(option) for option in options])

    def _constant(self, given: Override, before: Parameter) -> Parameter:
        """A parameter with one value, of the kind that it was while it was swept."""
        value: Any = given.value()
        if not isinstance(before, Choice) and type(value) in (int, float):
            if isinstance(before, Float) or value % 1:
                return Float(value, value)
            return Int(value, value)
        text = given.get_value_element_as_str()
        option = text if isinstance(value, list | dict) else value
        self.written[given.get_key_element()] = {json.dumps(option): [text, value]}
        return Choice([option])

    def _checked_conditions(self, when: Any) -> Mapping[str, Any]:
        conditions = when or {}
        if not isinstance(conditions, Mapping):
            raise UserError("`when` maps a key to its condition, like {momentum: {solver: sgd}}")
        for key in conditions:
            one_of("key in `when`", key, self.space)
        return conditions

    def _compose(self, app: Any) -> AppConfigs:
        """Fills in `base` and `variants`. An added key can bring other keys, as a group can."""
        groups = {}
        for key, options in self.written.items():
            if app.is_group(key) or _is_added(key):
                groups[key] = [text for text, _ in options.values()]
        if self.workload_key and app.is_group(self.workload_key.key):
            groups[self.workload_key.key] = self.workload_key.options
        configs = AppConfigs.composed(app.compose, self.fixed, groups)
        self.base = configs.base
        for group in filter(app.is_group, groups):
            for option, config in configs.variants[group].items():
                self.variants[f"{group}={option}"] = config
        return configs

    def _options_having(self, key: str, configs: AppConfigs) -> dict[str, list[Any]]:
        """The options whose configs have the key, for each group where only some do."""
        if _is_added(key):
            return {}
        found = {}
        for group, by_option in configs.variants.items():
            if group not in self.written:  # the workloads fill it
                continue
            having = [
                json.loads(option)
                for option, (text, _) in self.written[group].items()
                if value_in(by_option[text], key) is not ABSENT
            ]
            if 0 < len(having) < len(by_option) and group != key:
                found[group] = having
        return found

    def _value_for(self, key: str, value: Any) -> Any:
        """The parameter's value that stands for the config's, if it has one."""
        if value is ABSENT:
            return NO_DEFAULT
        # A structured config has converted its value, as to an enum or a path.
        typed = value.name if isinstance(value, Enum) else str(value)
        for option, (text, meant) in self.written.get(key, {}).items():
            if text == typed or (isinstance(meant, list | dict) and meant == value):
                return json.loads(option)
        with suppress(UserError):
            return member(self.space[key], value)
        return NO_DEFAULT

    def _never_both(self, first: str, second: str) -> bool:
        """Whether their conditions keep two keys from being set in one job."""
        if first not in self.space or second not in self.space:
            return False
        of_first = _conditions(self.space[first])
        of_second = _conditions(self.space[second])
        for parent in of_first.keys() & of_second.keys():
            if not any(value in of_second[parent] for value in of_first[parent]):
                return True
        return False


def _is_added(key: str) -> bool:
    return key.startswith("+")


def _app_keys(config: DictConfig) -> list[str]:
    tree: Any = OmegaConf.to_container(config)
    return [key for key in dotted_keys(tree) if not key.startswith("hydra")]


def _held_by(fixed: Sequence[Override]) -> dict[str, Any]:
    """The values that those overrides set, also through a mapping, by key without its `+`."""
    held = {}
    for override in fixed:
        key = override.get_key_element().lstrip("+")
        held[key] = override.value()
        held.update(leaves(key, override.value()))
    return held


def _conditions(parameter: Parameter) -> dict[str, list[Any]]:
    """For each parent, the values under which the parameter is tuned."""
    when = parameter.when if isinstance(parameter.when, Mapping) else {}
    return {key: value if isinstance(value, list) else [value] for key, value in when.items()}
