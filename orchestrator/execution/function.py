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
from types import FunctionType, ModuleType
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.trial import Trial


@dataclass(frozen=True)
class Function:
    target: str | Callable[..., Any]  # or "model.py:loss", or "package.module:loss"

    def __getstate__(self) -> dict[str, Any]:
        script = getattr(sys.modules["__main__"], "__file__", None)
        return {"target": self.target, "script": script}

    def __setstate__(self, state: dict[str, Any]) -> None:
        target = state["target"]
        vars(self)["target"] = target  # the class is frozen
        function = getattr(target, "func", target)  # it may be a `partial`
        if getattr(function, "__module__", None) == "__main__":
            _restore_main(state["script"])

    def load(self, root: Path) -> Callable[..., Any]:
        """The function itself. One that is named is imported, and runs, in `root`."""
        if not isinstance(self.target, str):
            return self.target
        os.chdir(root)
        return _load(self.target, root)

    def call(self, trial: Trial, root: Path) -> Any:
        function = self.load(root)
        if trial.workload is not None and _takes_workload(function):
            return function(trial.params, trial.workload)
        if _takes_trial(function):
            return function(trial.params, trial)
        return function(trial.params)


def _restore_main(script: str | None) -> None:
    """Puts a script's functions and classes into this process's `__main__`.

    They arrive here by value, but a pool that the function starts will seek them by name.
    """
    main = sys.modules["__main__"]
    for found in filter(_is_named_in_script, gc.get_objects()):
        vars(main).setdefault(found.__qualname__, found)
    if script and not hasattr(main, "__file__"):  # a spawned worker imports it
        main.__file__ = script


def _is_named_in_script(found: Any) -> bool:
    if type(found) not in (FunctionType, type):
        return False
    is_from_script = getattr(found, "__module__", None) == "__main__"
    return is_from_script and "<" not in found.__qualname__  # as in <lambda> and <locals>


def _second_argument(function: Callable[..., Any]) -> inspect.Parameter | None:
    arguments = list(inspect.signature(function).parameters.values())
    if len(arguments) < 2:
        return None
    second = arguments[1]
    return second if second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD) else None


def _takes_trial(function: Callable[..., Any]) -> bool:
    """Whether a second argument is required, or is named `trial`."""
    second = _second_argument(function)
    return second is not None and (second.default is second.empty or second.name == "trial")


def _takes_workload(function: Callable[..., Any]) -> bool:
    second = _second_argument(function)
    return second is not None and second.name == "workload"


def is_given_workload(function: Callable[..., Any]) -> bool:
    """Whether a call tells it the workload, by itself or in the trial."""
    return _takes_workload(function) or _takes_trial(function)


@cache
def _load(target: str, root: Path) -> Callable[..., Any]:
    source, _, name = target.rpartition(":")
    if not source:
        raise UserError(f"a function must look like model.py:loss, not {target!r}")
    file = root / source if source.endswith(".py") else None
    if file and not file.is_file():
        raise UserError(f"{target}: there is no file {file}")

    sys.path.insert(0, str(file.parent if file else root))
    module = _import(source, file)
    function = getattr(module, name, None)
    if not callable(function):
        functions = (key for key, value in vars(module).items() if callable(value))
        raise unknown(f"function in {source}", name, functions)
    return function


def _import(source: str, file: Path | None) -> ModuleType:
    try:
        return _run_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{last.filename}:{last.lineno}"
        raise UserError(f"importing {source} raised {error!r} at {where}") from error


def _run_file(file: Path) -> ModuleType:
    """Imports a file under its own name, unless that would replace another module."""
    name = f"_addbo_{file.stem}" if file.stem in sys.modules else file.stem
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module
