"""The configs that addbo ships in conf/, and the groups that they form."""

from collections.abc import Iterator
from importlib.resources import files

import yaml

from orchestrator.config.stored import Config

PACKAGE = "orchestrator.conf"
GROUPS = "task", "optimizer", "ray", "experiment"


def options(group: str) -> list[str]:
    names = [file.name for file in files(PACKAGE).joinpath(group).iterdir()]
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def packaged(name: str) -> Config:
    """The content of one file, such as "config" or "ray/local"."""
    return yaml.safe_load(files(PACKAGE).joinpath(f"{name}.yaml").read_text())


def dotted_keys(config: Config, prefix: str = "") -> Iterator[str]:
    """Every key at every depth, as an override would name it."""
    for key, value in config.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from dotted_keys(value, f"{prefix}{key}.")
