"""An objective that is a Python function."""

import gc
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from orchestrator.errors import UserError, unknown
from orchestrator.trial import Trial


@dataclass(frozen=True)
class Function:
    target: str | Callable[..., Any]  # or "model.py:loss", or "package.module:loss"

    def __getstate__(self) -> dict[str, Any]:
        return {"target": self.target, "script": getattr(sys.modules["__main__"], "__file__", None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self)["target"] = target = state["target"]
        if getattr(getattr(target, "func", target), "__module__", None) == "__main__":
            _restore_main(state["script"])

    def load(self, root: Path) -> Callable[..., Any]:
        if not isinstance(self.target, str):
            return self.target
        os.chdir(root)
        return _load(self.target, root)

    def call(self, trial: Trial, root: Path) -> Any:
        function = self.load(root)
        return function(trial.params, trial) if _takes_trial(function) else function(trial.params)


def _restore_main(script: str | None) -> None:
    """A script's functions arrive in another process by value. A pool seeks them by name."""
    main = sys.modules["__main__"]
    for found in gc.get_objects():
        if (
            type(found) in (FunctionType, type)
            and getattr(found, "__module__", None) == "__main__"
            and "<" not in found.__qualname__
        ):
            vars(main).setdefault(found.__qualname__, found)
    if script and not hasattr(main, "__file__"):  # a spawned worker imports it
        main.__file__ = script


def _takes_trial(function: Callable[..., Any]) -> bool:
    """Whether a second argument is required, or is named `trial`."""
    arguments = list(inspect.signature(function).parameters.values())
    if len(arguments) < 2 or arguments[1].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    return arguments[1].default is inspect.Parameter.empty or arguments[1].name == "trial"


@cache
def _load(target: str, root: Path) -> Callable[..., Any]:
    source, _, name = target.rpartition(":")
    if not source:
        raise UserError(f"a function must look like model.py:loss, not {target!r}")
    file = root / source if source.endswith(".py") else None
    if file and not file.is_file():
        raise UserError(f"{target}: there is no file {file}")
    sys.path.insert(0, str(file.parent if file else root))
    try:
        module = _run_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{last.filename}:{last.lineno}"
        raise UserError(f"importing {source} raised {error!r} at {where}") from error
    if not callable(function := getattr(module, name, None)):
        functions = (key for key, value in vars(module).items() if callable(value))
        raise unknown(f"function in {source}", name, functions)
    return function


def _run_file(file: Path) -> Any:
    name = file.stem if file.stem not in sys.modules else f"_addbo_{file.stem}"
    spec: Any = importlib.util.spec_from_file_location(name, file)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
