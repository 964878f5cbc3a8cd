"""Makes a user's study.yaml into a primary config for Hydra, on top of the packaged one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

from orchestrator.config.reading import read_yaml
from orchestrator.config.stored import Config
from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.integrations.hydra.groups import GROUPS, options, packaged
from orchestrator.integrations.mlflow.settings import anchored_uri
from orchestrator.launch.warm_start import absolute, each_absolute
from orchestrator.optimizers import registry
from orchestrator.secrecy import variables

_USERS_OPTIMIZER = "yours"  # the option for an optimizer that the file names by its class


@dataclass(frozen=True)
class StudyFile:
    primary: Config
    more_keys: Config  # the settings of the user's own optimizer, which an override may name

    @classmethod
    def read(cls, file: Path) -> "StudyFile":
        content = read_yaml(file)
        if not isinstance(content, dict) or not content:
            raise UserError(f"{file} must hold keys such as `task` and `budget`")
        if isinstance(content.get("mlflow"), bool | str):
            content["mlflow"] = {"enabled": content["mlflow"]}
        _check_shapes(content, file)
        content = variables.concealed(content, is_composed=False)

        folder = file.absolute().parent
        chosen = _take_options(content)
        more_keys = _take_users_optimizer(content, chosen)
        if isinstance(content.get("task"), dict) and "task" not in chosen:
            chosen["task"] = "own"
            content["task"]["root"] = str(folder / str(content["task"].get("root", ".")))
        _anchor_paths(content, folder)

        primary = {key: value for key, value in content.items() if value is not None}
        primary["source"] = {"file": str(file.absolute()), "crc32": variables.checksum(file)}
        overrides = [{f"override {group}": option} for group, option in chosen.items()]
        primary["defaults"] = ["config", "_self_", *overrides]
        return cls(primary, more_keys)

    def swept(self) -> list[str]:
        """The overrides under the file's own `hydra.sweeper.params`."""
        params = self.primary
        for key in ("hydra", "sweeper", "params"):
            params = _keys_in(params, key)
        return [f"{key}={value}" for key, value in params.items()]


def _keys_in(content: Config, key: str) -> Config:
    """What the key holds, or nothing if that is not a mapping."""
    section = content.get(key)
    return section if isinstance(section, dict) else {}


def _check_shapes(content: Config, file: Path) -> None:
    """Hydra merges before `Document` checks, and would name no key or quietly use a default."""
    defaults = packaged("config")
    for key, given in content.items():
        one_of(f"key in {file.name}", key, [*defaults, *GROUPS])
        if key in GROUPS:
            _check_group(key, given)
        elif isinstance(defaults[key], dict) and (key, given) != ("early_stopping", False):
            _check_holds_keys(key, given)
    task = _keys_in(content, "task")
    if not isinstance(task.get("space", {}), dict):
        raise UserError("task.space must map names to parameters, like x: {float: [0, 1]}")
    if isinstance(task.get("constraints"), dict):
        raise UserError('task.constraints must be a list, like ["a + b <= 10"]')
    resources = _keys_in(content, "trial").get("resources")
    if resources and not isinstance(resources, dict):
        raise UserError("trial.resources must map names to amounts")


def _check_group(group: str, given: Any) -> None:
    if group == "task" and not given:
        raise UserError("task is empty. Give its `space` and `function` or `command`, or a name")
    if isinstance(given, str):
        return
    _check_holds_keys(group, given)
    if given and not isinstance(given.get("name", ""), str):
        raise UserError(f"{group}.name must be one of {', '.join(options(group))}")


def _check_holds_keys(key: str, given: Any) -> None:
    if not isinstance(given, dict | None):
        raise UserError(f"{key} must hold keys, but is {given!r:.100}")


def _take_options(content: Config) -> dict[str, str]:
    """Removes the option that the file chooses for each group: `ray: none`, or `{name: none}`."""
    chosen = {}
    for group in GROUPS:
        if isinstance(content.get(group), str):
            chosen[group] = content.pop(group)
        elif "name" in _keys_in(content, group):
            chosen[group] = content[group].pop("name")
    return chosen


def _take_users_optimizer(content: Config, chosen: dict[str, str]) -> Config:
    """Makes a class of the user's an option of the group, and returns its keys.

    `optimizer=random` then replaces it, where it would be merged with keys in the file.
    """
    settings = _keys_in(content, "optimizer")
    if registry.is_users(chosen.get("optimizer")):
        settings = settings | {"_target_": chosen["optimizer"]}
    if not registry.is_users(settings.get("_target_")):
        return {}
    content.pop("optimizer", None)
    ConfigStore.instance().store(_USERS_OPTIMIZER, settings, "optimizer")
    chosen["optimizer"] = _USERS_OPTIMIZER
    return {"optimizer": settings}


def _anchor_paths(content: Config, folder: Path) -> None:
    """The paths in a file start from its folder."""
    for key in ("out", "warm_start"):
        path = content.get(key)
        if isinstance(path, str) and not path.startswith("${"):
            content[key] = absolute(path, folder)
    if "related" in content:
        content["related"] = each_absolute(content["related"], folder)
    if uri := _keys_in(content, "mlflow").get("uri"):
        content["mlflow"]["uri"] = anchored_uri(str(uri), folder)
