"""Turns the errors of Hydra and OmegaConf into short messages that name a remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from orchestrator.config.stored import Config
from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.integrations.hydra.groups import GROUPS, dotted_keys, options, packaged
from orchestrator.optimizers import registry


@contextmanager
def explained(more_keys: Config | None = None) -> Iterator[None]:
    """`more_keys` are those that the config has beyond the packaged ones."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException):
            _refuse_option(error.missing_cfg_file or "")
        if match := re.match(r"Could not override '([^']*)'", str(error)):
            raise mistyped(match[1], packaged("config") | (more_keys or {})) from None
        raise UserError(_shortened(error)) from None


def mistyped(key: str, config: Config) -> UserError:
    """Names the options of a group that do have this key, or else the nearest key."""
    group = key.partition(".")[0]
    known = list(dotted_keys(config))
    if group in GROUPS and not registry.is_users(config.get(group, {}).get("_target_")):
        keys_by_option = {option: _keys_of(group, option) for option in options(group)}
        owners = [option for option, keys in keys_by_option.items() if key in keys]
        if owners:
            return UserError(f"the key {key!r} needs one of {group}={', '.join(owners)}")
        known = list(dotted_keys(config | {group: {}}))
        for keys in keys_by_option.values():
            known += keys
    return unknown("key", key, [name for name in (*known, *GROUPS) if "_target_" not in name])


def _keys_of(group: str, option: str) -> list[str]:
    return list(dotted_keys({group: packaged(f"{group}/{option}")}))


def _refuse_option(missing_file: str) -> None:
    """Does nothing if the file is in none of our groups."""
    group, _, name = missing_file.rpartition("/")
    if group == "optimizer" and registry.is_users(name):
        raise UserError(f"write optimizer=own optimizer._target_={name}") from None
    if group in GROUPS:
        raise unknown(group, name, options(group)) from None


def _shortened(error: Exception) -> str:
    lines = f"{error}\n{error.__cause__ or ''}".splitlines()
    useful = [line.strip() for line in lines if not re.match(r"\s*object_type|See ", line)]
    text = " ".join(useful)
    if "full_key: optimizer._target_" in text:
        return "optimizer=own needs a class, like optimizer._target_=climber.Climber"
    if "Interpolation key" in text:
        text += r". For the text ${...} itself, write \${...}"
    return text.strip()
