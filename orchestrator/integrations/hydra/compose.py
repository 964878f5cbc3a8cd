"""Composes a config with Hydra, from the groups, the user's file and the overrides."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from orchestrator.errors import UserError, one_of, unknown
from orchestrator.integrations.hydra import studies
from orchestrator.integrations.hydra.app_secrets import conceal_saved
from orchestrator.integrations.hydra.reading import read_yaml
from orchestrator.integrations.hydra.resolving import resolved
from orchestrator.integrations.mlflow.settings import SQLITE, resolve_uri
from orchestrator.launch.warm_start import absolute
from orchestrator.optimizers import registry
from orchestrator.secrecy import variables
from orchestrator.storage.sweep import MAX_STUDIES

Config = dict[str, Any]
_PACKAGE = "orchestrator.conf"
_FILES_OWN = "yours"  # the optimizer that the user's file names by its class
_GROUPS = ("task", "optimizer", "ray", "experiment")


def options(group: str) -> list[str]:
    found = (file.name for file in files(_PACKAGE).joinpath(group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in found if name.endswith(".yaml"))


def packaged(name: str) -> Config:
    return yaml.safe_load(files(_PACKAGE).joinpath(f"{name}.yaml").read_text())


def study_config(config: DictConfig, settings: DictConfig) -> Config:
    """`settings` are Hydra's."""
    found = resolved(config)
    return found | {"out": found["out"] or studies.chosen_folder(settings)}


def dotted_keys(config: Config, prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from dotted_keys(value, f"{prefix}{key}.")


def _mistyped(key: str, config: Config) -> UserError:
    """Names the nearest key, or the options of a group that do have this one."""
    group = key.partition(".")[0]
    if group in _GROUPS and not registry.is_users(config.get(group, {}).get("_target_")):
        owners = [
            o for o in options(group) if key in dotted_keys({group: packaged(f"{group}/{o}")})
        ]
        if owners:
            return UserError(f"the key {key!r} needs one of {group}={', '.join(owners)}")
        config = config | {group: {}}
        for option in options(group):
            config[group] |= packaged(f"{group}/{option}")
    return unknown("key", key, [k for k in (*dotted_keys(config), *_GROUPS) if "_target_" not in k])


@contextmanager
def explained(known: Config | None = None) -> Iterator[None]:
    """Turns the errors of Hydra and OmegaConf into short ones."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException):
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            if group == "optimizer" and registry.is_users(name):
                raise UserError(f"write optimizer=own optimizer._target_={name}") from None
            if group in _GROUPS:
                raise unknown(group, name, options(group)) from None
        if match := re.match(r"Could not override '([^']*)'", str(error)):
            raise _mistyped(match[1], packaged("config") | (known or {})) from None
        lines = f"{error}\n{error.__cause__ or ''}".splitlines()
        text = " ".join(
            line.strip() for line in lines if not re.match(r"\s*object_type|See ", line)
        )
        if "full_key: optimizer._target_" in text:
            text = "optimizer=own needs a class, like optimizer._target_=climber.Climber"
        if "Interpolation key" in text:
            text += r". For the text ${...} itself, write \${...}"
        raise UserError(text.strip()) from None


def _check_shapes(content: Config, file: Path) -> None:
    """Hydra's own errors for these name no key, or it would quietly use a default."""
    defaults = packaged("config")
    for key, given in content.items():
        one_of(f"key in {file.name}", key, [*defaults, *_GROUPS])
        if key == "task" and not given:
            raise UserError(
                "task is empty. Give its `space` and `function` or `command`, or a name"
            )
        if (
            key in _GROUPS
            and isinstance(given, dict)
            and not isinstance(given.get("name", ""), str)
        ):
            raise UserError(f"{key}.name must be one of {', '.join(options(key))}")
        holds_keys = isinstance(defaults.get(key), dict) or (
            key in _GROUPS and not isinstance(given, str)
        )
        if (
            holds_keys
            and not isinstance(given, dict | None)
            and (key, given) != ("early_stopping", False)
        ):
            raise UserError(f"{key} must hold keys, but is {given!r:.100}")
    task = content["task"] if isinstance(content.get("task"), dict) else {}
    if not isinstance(task.get("space", {}), dict):
        raise UserError("task.space must map names to parameters, like x: {float: [0, 1]}")
    if isinstance(task.get("constraints"), dict):
        raise UserError('task.constraints must be a list, like ["a + b <= 10"]')
    if not isinstance(
        (content.get("trial") and content["trial"].get("resources")) or None, dict | None
    ):
        raise UserError("trial.resources must map names to amounts")


def _swept_in(content: Config) -> list[str]:
    """The overrides under the file's own `hydra.sweeper.params`."""
    for key in ("hydra", "sweeper", "params"):
        content = own if isinstance(own := content.get(key), dict) else {}
    return [f"{key}={value}" for key, value in content.items()]


def _read_file(file: Path) -> tuple[Config, Config | None]:
    """The user's file as a primary config, ours first; and the keys of any optimizer of its own."""
    content = read_yaml(file)
    if not isinstance(content, dict) or not content:
        raise UserError(f"{file} must hold keys such as `task` and `budget`")
    if isinstance(content.get("mlflow"), bool | str):
        content["mlflow"] = {"enabled": content["mlflow"]}
    _check_shapes(content, file)
    content = variables.concealed(content, is_composed=False)
    root, chosen = file.absolute().parent, {}
    for group in _GROUPS:
        if isinstance(content.get(group), str):
            chosen[group] = content.pop(group)
        elif isinstance(content.get(group), dict) and "name" in content[group]:
            chosen[group] = content[group].pop("name")
    if registry.is_users(name := chosen.get("optimizer")):
        content["optimizer"] = content.get("optimizer", {}) | {"_target_": name}
    if isinstance(own := content.get("optimizer"), dict) and registry.is_users(own.get("_target_")):
        # As an option of the group, which `optimizer=random` replaces rather than merges with.
        ConfigStore.instance().store(_FILES_OWN, content.pop("optimizer"), "optimizer")
        chosen["optimizer"] = _FILES_OWN
    if isinstance(content.get("task"), dict) and "task" not in chosen:
        chosen["task"] = "own"
        content["task"]["root"] = str(root / str(content["task"].get("root", ".")))
    for key in ("out", "warm_start"):
        if isinstance(content.get(key), str) and not content[key].startswith("${"):
            content[key] = absolute(content[key], root)
    uri = content["mlflow"].get("uri") if isinstance(content.get("mlflow"), dict) else None
    if uri and not str(uri).startswith(("${", SQLITE + "${")):
        content["mlflow"]["uri"] = resolve_uri(str(uri), root)
    overrides = [{f"override {group}": option} for group, option in chosen.items()]
    given = {key: value for key, value in content.items() if value is not None}
    given["source"] = {"file": str(file.absolute()), "crc32": variables.checksum(file)}
    known = {"optimizer": own} if chosen.get("optimizer") == _FILES_OWN else None
    return given | {"defaults": ["config", "_self_", *overrides]}, known


def _file_among(arguments: list[str]) -> str | None:
    """The first word that is no flag, no flag's value and no override."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        taken = before.startswith("-") and before not in ("-m", "--multirun", "--resolve")
        if not taken and not word.startswith(("-", "~")) and not re.match(r"[\w.@+/]+=", word):
            if not Path(word).is_file():
                raise UserError(f"there is no file {word}. An override looks like key=value")
            return word
    return None


def _check_size(arguments: list[str]) -> None:
    """Hydra would compose every job of a sweep before our launcher sees any."""
    sizes = {}  # the last override of a key counts
    for word in (word for word in arguments if "=" in word and not word.startswith("-")):
        override = OverridesParser.create().parse_override(word)
        if override.is_choice_sweep() or override.is_range_sweep():
            sizes[override.key_or_group] = len(
                list(islice(override.sweep_iterator(), MAX_STUDIES + 1))
            )
        else:
            sizes[override.key_or_group] = 1
    if math.prod(sizes.values()) > MAX_STUDIES:
        raise UserError(f"a sweep has at most {MAX_STUDIES:,} studies")


@contextmanager
def _as_program(arguments: list[str]) -> Iterator[None]:
    """`hydra.main` takes its input from the process's arguments and environment alone."""
    with TemporaryDirectory() as scratch:
        # The first lets errors reach `explained`. The second takes Hydra's multirun.yaml.
        ours = {"HYDRA_FULL_ERROR": "1", studies.SCRATCH: scratch}
        argv, theirs = sys.argv, {key: os.environ[key] for key in ours if key in os.environ}
        sys.argv = ["addbo run", *arguments]
        os.environ.update(ours)
        try:
            yield
        finally:
            sys.argv = argv
            for key in ours:
                os.environ.pop(key, None)
            os.environ.update(theirs)


def with_hydra(
    arguments: Sequence[str], run: Callable[[Config], Path] | None = None
) -> list[Config]:
    """Handles `[FILE] HYDRA-ARGUMENTS...` as a Hydra app does, and returns what is left to run.

    A study that Hydra's callbacks wait for is not left: it is given to `run`, inside Hydra's job.
    """
    arguments, name, known = list(arguments), "config", None
    if file := _file_among(arguments):
        arguments.remove(file)
        with explained():
            content, known = _read_file(Path(file))
            _check_size([*_swept_in(content), *arguments])
            ConfigStore.instance().store(name := "study", content)
    arguments.sort(key=lambda word: word not in ("-m", "--multirun"))  # Hydra wants flags apart
    with explained():
        _check_size(arguments)
    composed: list[Config] = []

    @hydra.main(config_path=f"pkg://{_PACKAGE}", config_name=name, version_base="1.3")
    def addbo(config: DictConfig) -> Any:
        settings: Any = HydraConfig.get()
        studies.check_settings(settings)
        conceal_saved(settings)
        study = study_config(config, settings)
        if run and settings.callbacks:
            return studies.result_in(run(study))
        composed.append(study)
        return None

    with _as_program(arguments), explained(known):
        addbo()
    return composed


def overridden(stored: Config, overrides: Sequence[str]) -> Config:
    """A study's stored config with overrides applied, and with any keys added since it was made."""
    defaults = {k: v for k, v in packaged("config").items() if k not in ("defaults", "hydra")}
    defaults |= {} if "_target_" in stored["task"] else {"task": packaged("task/own")}
    config = {
        key: defaults[key] | (value or {}) if isinstance(defaults.get(key), dict) else value
        for key, value in (defaults | stored).items()
    }
    with explained():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    for override in sorted(parsed, key=lambda override: override.key_or_group not in _GROUPS):
        key = override.key_or_group
        if override.is_sweep_override() or override.is_delete():
            raise UserError(f"{override.input_line!r}: `resume` sets keys to single values")
        if key in _GROUPS[:3]:
            config[key] = packaged(f"{key}/{one_of(key, override.value(), options(key))}")
            continue
        if key not in dotted_keys(config) and not (override.is_add() or override.is_force_add()):
            raise _mistyped(key, config)
        *parents, last = key.split(".")
        node = config
        for parent in parents:
            node[parent] = dict(node[parent]) if isinstance(node.get(parent), dict) else {}
            node = node[parent]
        node[last] = override.value()
    return config
