"""Optimisers to and from the names and settings that a study stores."""

import inspect
import json
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, one_of
from orchestrator.optimizers import GPEI, GPUCB, AddGPUCB, Auto, Direct, Random
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.space.parameters import as_json

_BUILT_IN: dict[str, Any] = {k.name: k for k in (Auto, AddGPUCB, GPUCB, GPEI, Direct, Random)}


def look_in(folder: str | Path | None) -> None:
    """Lets a user's optimiser be imported from that folder."""
    if folder and str(folder) not in sys.path:
        sys.path.append(str(folder))


def home_of(optimizer: Optimizer) -> str | None:
    """The folder from which a user's optimiser was imported."""
    module = type(optimizer).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or type(optimizer) in _BUILT_IN.values():
        return None
    return str(Path(file).resolve().parents[module.count(".") + file.endswith("__init__.py")])


def _kind(name: Any) -> Any:
    if not isinstance(name, str) or not set(name) & set(".:"):
        return _BUILT_IN[one_of("optimizer", name, _BUILT_IN)]
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise UserError(
            f"cannot load the optimizer {name!r}: {error}. Put its class at the top of a module "
            "or, in Python, pass it again: Study(space, optimizer=..., path=...)"
        ) from None


def _settings(kind: Any) -> list[str]:
    arguments = inspect.signature(kind).parameters.values()
    return [a.name for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]


def build(given: Any) -> Optimizer:
    """From itself, from its class or name, or from settings with a `name` or `_target_`."""
    if isinstance(given, Mapping | str | type):
        settings = dict(given) if isinstance(given, Mapping) else {"name": given}
        name = settings.pop("_target_" if "_target_" in settings else "name", None)
        kind = name if isinstance(name, type) else _kind(name)
        try:
            for key in settings:
                one_of(f"setting of the optimizer {kind.__name__}:", key, _settings(kind))
            given = kind(**settings)
        except (TypeError, ValueError, AttributeError) as error:
            raise UserError(f"optimizer {name}: {error}") from None
    if not callable(getattr(given, "suggest", None)):
        raise UserError(
            f"the optimizer must be one of {', '.join(_BUILT_IN)}, or have a method "
            f"suggest(request); {given!r:.100} has none"
        )
    return given


def describe(optimizer: Any) -> dict[str, Any]:
    """What `build` makes it again from."""
    kind = type(optimizer)
    name = kind.name if kind in _BUILT_IN.values() else f"{kind.__module__}:{kind.__qualname__}"
    for key in (keys := _settings(kind)):
        if key == "name" or not hasattr(optimizer, key):
            advice = "rename that argument" if key == "name" else f"keep it as self.{key}"
            raise UserError(f"the setting {key!r} of {name} cannot be stored: {advice}")
    settings = as_json(f"the settings of {name}", {key: getattr(optimizer, key) for key in keys})
    return {"name": name, **json.loads(settings)}
