"""What defines a tuned Hydra app: its code, and its config apart from the swept keys."""

import inspect
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from orchestrator.engine.versioning import ANYTHING, OPTIONAL, Fingerprint
from orchestrator.execution.definition import sources
from orchestrator.execution.definition.fingerprint import of_files
from orchestrator.integrations.hydra.search import Search
from orchestrator.secrecy import variables


def _leaves(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not (isinstance(node, dict) and node):
        yield key, node
        return
    for name, value in node.items():
        yield from _leaves(value, f"{key}.{name}" if key else str(name))


def _settings(config: DictConfig) -> dict[str, Any]:
    """By dotted key, and unresolved, so that a time changes nothing. Nor does a secret."""
    tree = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return dict(_leaves(variables.concealed_settings(OmegaConf.to_container(tree))))


def app_fingerprint(main: Callable[..., Any], search: Search) -> Fingerprint:
    swept = {key.lstrip("+") for key in search.space}
    base = _settings(search.base)
    settings = {f"the config's {key}": value for key, value in base.items()}
    for option, config in search.variants.items():
        differing = {k: v for k, v in _settings(config).items() if base.get(k) != v}
        unswept = {key: value for key, value in differing.items() if key not in swept}
        settings[f"{OPTIONAL}the config of {option}"] = unswept
    # A swept key's own value does not matter, unless earlier trials took it from another key.
    free = [key for key in swept if "${" not in str(base.get(key))]
    settings |= {f"the config's {key}": ["swept", base[key]] for key in swept.difference(free)}

    file = Path(inspect.getfile(inspect.unwrap(main))).absolute()
    files = sources.with_what_they_use([file] if file.is_file() else [], file.parent)
    parts = dict(of_files(files, file.parent, settings).parts)
    parts |= {f"the config's {key}": ANYTHING for key in free}
    return Fingerprint(parts, modified={"the app": math.inf})  # its configs' times are not known
