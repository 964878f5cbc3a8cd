"""Optimisers to and from the names and settings that a study stores."""

import inspect
import json
import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, one_of
from orchestrator.optimizers import GPEI, GPUCB, AddGPUCB, Auto, Direct, Random
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import as_json

_BUILT_IN: dict[str, Any] = {k.name: k for k in (Auto, AddGPUCB, GPUCB, GPEI, Direct, Random)}


def is_users(name: Any) -> bool:
    """Whether it is the path of a class, and not of one of ours."""
    return bool(re.match(r"(?!orchestrator\.).*[.:]", name if isinstance(name, str) else ""))


def look_in(*folders: str | Path | None) -> None:
    """Lets a user's optimiser be imported from those folders."""
    sys.path += [str(folder) for folder in folders if folder and str(folder) not in sys.path]


def folder_of(optimizer: Optimizer) -> str | None:
    """From which a user's optimiser was imported."""
    module = type(optimizer).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or type(optimizer) in _BUILT_IN.values():
        return None
    return str(Path(file).resolve().parents[module.count(".") + file.endswith("__init__.py")])


def is_from(optimizer: Optimizer, folder: str) -> bool:
    """Whether its module is that folder's, or a copy of it such as Ray sends to its workers."""
    own = Path(inspect.getfile(type(optimizer))).resolve()
    theirs = Path(folder, own.relative_to(folder_of(optimizer) or own.parent))
    return theirs.is_file() and theirs.read_bytes() == own.read_bytes()


def _kind(name: Any, folders: tuple[Any, ...]) -> Any:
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
    if isinstance(given, Mapping | str):
        settings = dict(given) if isinstance(given, Mapping) else {"name": given}
        name = settings.pop("_target_" if "_target_" in settings else "name", None)
        kind = name if isinstance(name, type) else _kind(name, folders)
        try:
            for key in settings:
                one_of("setting", key, inspect.signature(kind).parameters)
            given = kind(**settings)
        except (TypeError, ValueError) as error:
            raise UserError(f"optimizer {name}: {error}") from None
    if isinstance(given, type) or not callable(getattr(given, "suggest", None)):
        raise UserError(
            f"the optimizer must be one of {', '.join(_BUILT_IN)}, or an instance with a method "
            f"suggest(request); not {given!r:.100}"
        )
    return given


def check_goal(optimizer: Any, goal: Goal) -> None:
    if not goal.plain and type(optimizer) in (AddGPUCB, GPUCB, GPEI, Direct):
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
