"""Makes plans from the configs that a study or a sweep has stored, with any overrides."""

import logging
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from orchestrator.config.stored import Config
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.integrations.hydra.explaining import explained, mistyped
from orchestrator.integrations.hydra.groups import GROUPS, dotted_keys, options, packaged
from orchestrator.integrations.hydra.plans import make_plan
from orchestrator.launch.plan import Plan
from orchestrator.optimizers import registry
from orchestrator.secrecy import variables
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.metadata import Origin
from orchestrator.storage.sweep import Sweep, is_sweep

log = logging.getLogger("addbo")


def plan_resume(folder: Path, overrides: Sequence[str]) -> list[Plan]:
    if any(word.startswith("out=") for word in overrides):
        raise UserError("`resume` cannot change `out`. To move a study, move its folder")
    if is_sweep(folder) and any(word.startswith(("seed=", "optimizer")) for word in overrides):
        raise UserError(f"to add studies to a sweep, use: addbo run -m ... out={folder}")
    configs = stored_configs(folder)
    if source := configs[-1].get("source"):
        variables.recall(configs[-1])
        file = Path(source["file"])
        if file.exists() and source["crc32"] not in _checksums(file):
            log.warning("%s has changed. To use it, `addbo run` it with out=%s", file, folder)
    return [make_plan(_overridden(config, overrides)) for config in configs]


def stored_configs(folder: Path) -> list[Config]:
    """Of a study, or of a sweep's studies, with `out` set to where each now is."""
    if not is_sweep(folder):
        return [_config_in(folder) | {"out": str(folder)}]
    configs = []
    for name, listed in Sweep(folder).studies.items():
        out = folder / name
        has_begun = (out / FILE_NAME).exists()
        config = _config_in(out) if has_begun else listed["config"]
        configs.append(config | {"out": str(out)})
    return configs


def _config_in(folder: Path) -> Config:
    metadata = Engine.open(folder).store.metadata
    registry.look_in(metadata.optimizer_folder)
    if metadata.origin is Origin.PYTHON:
        how = "`Study.optimize`"
    elif metadata.origin is Origin.SWEEPER:
        how = f"the app's command and hydra.sweeper.out={folder}"
    else:
        return metadata.config or {}
    raise UserError(f"{folder} was not made by `addbo run`: continue it with {how}")


def _checksums(file: Path) -> list[int]:
    """Today's, which leaves out secrets, and that of the whole file, which formats 1 and 2 hold."""
    return [variables.checksum(file), zlib.crc32(file.read_bytes())]


def _with_defaults(stored: Config) -> Config:
    """A copy with the keys that addbo has gained since the config was stored."""
    defaults = packaged("config")
    del defaults["defaults"], defaults["hydra"]
    if Origin.of_task(stored["task"]) is not Origin.BUILT_IN_TASK:
        defaults["task"] = packaged("task/own")
    config = defaults | stored
    for key, section in defaults.items():
        if isinstance(section, dict):
            config[key] = section | (config[key] or {})
    return config


def _overridden(stored: Config, overrides: Sequence[str]) -> Config:
    config = _with_defaults(stored)
    with explained():
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    groups_first = sorted(parsed, key=lambda override: override.key_or_group not in GROUPS)
    for override in groups_first:
        _apply(override, config)
    return config


def _apply(override: Override, config: Config) -> None:
    key = override.key_or_group
    if override.is_sweep_override() or override.is_delete():
        raise UserError(f"{override.input_line!r}: `resume` sets keys to single values")
    if key in ("task", "optimizer", "ray"):
        option = one_of(key, override.value(), options(key))
        config[key] = packaged(f"{key}/{option}")
    elif override.is_add() or override.is_force_add() or key in dotted_keys(config):
        _set(config, key, override.value())
    else:
        raise mistyped(key, config)


def _set(config: Config, dotted_key: str, value: Any) -> None:
    """Each section on the way is copied, since the stored config shares it."""
    *parents, last = dotted_key.split(".")
    section = config
    for parent in parents:
        child = section.get(parent)
        section[parent] = dict(child) if isinstance(child, dict) else {}
        section = section[parent]
    section[last] = value
