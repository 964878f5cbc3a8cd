"""Optimisers to and from the names and settings that a study stores."""

import inspect
import json
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.optimizers import GPEI, GPUCB, AddGPUCB, Auto, Direct, Random
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import as_json

_FOR_ONE_LOSS = (AddGPUCB, GPUCB, GPEI, Direct)  # they take no further objectives, and no limits
_BUILT_IN: dict[str, Any] = {kind.name: kind for kind in (Auto, *_FOR_ONE_LOSS, Random)}


def is_users(name: Any) -> bool:
    """Whether it is the path of a class, and not of one of ours."""
    if not isinstance(name, str) or name.startswith("orchestrator."):
        return False
    return "." in name or ":" in name


def look_in(*folders: str | Path | None) -> None:
    """Lets a user's optimiser be imported from those folders."""
    for folder in folders:
        if folder and str(folder) not in sys.path:
            sys.path.append(str(folder))


def folder_of(optimizer: Optimizer) -> str | None:
    """The folder from which a user's optimiser was imported. None for one of ours."""
    module = type(optimizer).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or type(optimizer) in _BUILT_IN.values():
        return None
    packages = module.count(".")  # the folders between that one and the file
    if file.endswith("__init__.py"):
        packages += 1
    return str(Path(file).resolve().parents[packages])


def is_from(optimizer: Optimizer, folder: str) -> bool:
    """Whether its module is that folder's, or a copy of it such as Ray sends to its workers."""
    imported = Path(inspect.getfile(type(optimizer))).resolve()
    in_folder = Path(folder, imported.relative_to(folder_of(optimizer) or imported.parent))
    return in_folder.is_file() and in_folder.read_bytes() == imported.read_bytes()


def _kind(name: Any, folders: tuple[Any, ...]) -> Any:
    """The class that a name stands for."""
    if isinstance(name, type):
        return name
    if is_users(name):
        look_in(*folders, Path.cwd())
    elif not str(name).startswith("orchestrator."):
        return _BUILT_IN[one_of("optimizer", name, _BUILT_IN)]
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise UserError(
            f"cannot load the optimizer {name!r}: {error}. Name one of {', '.join(_BUILT_IN)}; or "
            "put your module's folder on PYTHONPATH; or, in Python, pass the optimizer itself"
        ) from None


def build(given: Any, *folders: str | Path | None) -> Optimizer:
    """From itself, from its name, or from settings with a `name` or a `_target_`."""
    if isinstance(given, str):
        given = _from_settings({"name": given}, folders)
    elif isinstance(given, Mapping):
        given = _from_settings(dict(given), folders)
    if isinstance(given, type) or not callable(getattr(given, "suggest", None)):
        raise UserError(
            f"the optimizer must be one of {', '.join(_BUILT_IN)}, or an instance with a method "
            f"suggest(request); not {given!r:.100}"
        )
    return given


def _from_settings(settings: dict[str, Any], folders: tuple[Any, ...]) -> Any:
    name = settings.pop("_target_" if "_target_" in settings else "name", None)
    kind = _kind(name, folders)
    try:
        for key in settings:
            one_of("setting", key, inspect.signature(kind).parameters)
        return kind(**settings)
    except (TypeError, ValueError) as error:
        raise UserError(f"optimizer {name}: {error}") from None


def as_auto(description: Mapping[str, Any]) -> Auto | None:
    """The optimiser that `describe` described, if it is `auto` or a subclass that is loaded.

    This imports nothing, so that reading a study never runs code that the study names.
    """
    if description["name"] == Auto.name:
        return Auto()  # its settings do not affect its recipe
    module, _, name = description["name"].partition(":")
    kind = getattr(sys.modules.get(module), name, None)
    if not isinstance(kind, type) or not issubclass(kind, Auto):
        return None
    try:
        return _from_settings({**description, "name": kind}, ())
    except UserError:  # the class has changed since
        return None


def check_goal(optimizer: Any, goal: Goal) -> None:
    if not goal.plain and type(optimizer) in _FOR_ONE_LOSS:
        asked = "several objectives" if goal.several else "outcome constraints"
        raise UserError(f"the optimizer {optimizer.name} cannot take {asked}. Use auto")


def describe(optimizer: Any) -> dict[str, Any]:
    """What `build` makes it again from."""
    kind = type(optimizer)
    name = kind.name if kind in _BUILT_IN.values() else f"{kind.__module__}:{kind.__qualname__}"
    settings = _settings(optimizer, name)
    if _settings(kind(**settings), name) != settings:
        raise UserError(f"{name} must keep each setting unchanged, or a resume would change it")
    return {"name": name, **settings}


def _settings(optimizer: Any, name: str) -> dict[str, Any]:
    """The value of each argument of its constructor, as JSON."""
    arguments = inspect.signature(type(optimizer)).parameters
    for key, argument in arguments.items():
        unnamed = argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
        if key == "name" or unnamed or not hasattr(optimizer, key):
            raise UserError(
                f"the argument {argument} of {name} cannot be stored. Each needs a name of its "
                "own, other than 'name', and an attribute of that name"
            )
    values = {key: getattr(optimizer, key) for key in arguments}
    return json.loads(as_json(f"the settings of {name}", values))
