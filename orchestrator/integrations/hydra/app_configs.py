"""The configs that a tuned app has under the options of its swept groups."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from orchestrator.space.parameters import NO_DEFAULT

Compose = Callable[[list[str]], DictConfig]  # gives the app's config under those overrides
Groups = Mapping[str, Sequence[str]]  # the options of each swept group, as an override has them
ABSENT = object()


@dataclass(frozen=True)
class AppConfigs:
    base: DictConfig
    variants: dict[str, dict[str, DictConfig]]  # by group and option, with all else as in `base`

    @classmethod
    def composed(cls, compose: Compose, fixed: list[str], groups: Groups) -> "AppConfigs":
        """Composes every option once, which also finds one that is mistyped."""

        def compose_with(options: dict[str, str]) -> DictConfig:
            return compose(fixed + [f"{group}={option}" for group, option in options.items()])

        chosen, base = _base(compose_with, groups)
        variants = {}
        for group, options in groups.items():
            variants[group] = {option: compose_with(chosen | {group: option}) for option in options}
        return cls(base, variants)

    def first_value(self, key: str) -> Any:
        """The key's value in the base, or else in the first variant that has it, or `ABSENT`."""
        configs = [self.base]
        for by_option in self.variants.values():
            configs += by_option.values()
        for config in configs:
            value = value_in(config, key)
            if value is not ABSENT:
                return value
        return ABSENT


def value_in(config: DictConfig, key: str) -> Any:
    """The option that was chosen for a group, or a key's value, or `ABSENT`."""
    if key in config.hydra.runtime.choices:
        return config.hydra.runtime.choices[key]
    try:
        found = OmegaConf.select(config, key, default=ABSENT, throw_on_missing=True)
        return OmegaConf.to_container(found, resolve=True) if OmegaConf.is_config(found) else found
    except OmegaConfBaseException:  # it is there, but has no value yet
        return NO_DEFAULT


def _base(
    compose_with: Callable[[dict[str, str]], DictConfig], groups: Groups
) -> tuple[dict[str, str], DictConfig]:
    """The options that the base config is composed with, and that config.

    A group is given its first option if it has no other, or if the app has no default for it.
    """
    chosen = {group: options[0] for group, options in groups.items() if len(options) == 1}
    while True:
        try:
            return chosen, compose_with(chosen)
        except ConfigCompositionException as error:
            group = _mandatory_group(error)
            if group is None or group not in groups or group in chosen:
                raise
            chosen[group] = groups[group][0]


def _mandatory_group(error: ConfigCompositionException) -> str | None:
    """The group that Hydra wants an option for. Only its message names it."""
    match = re.match(r"You must specify '(.*?)'", str(error))
    return match[1] if match else None
