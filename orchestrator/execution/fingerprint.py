"""Digests of what defines an objective, by which an edit to it is noticed."""

import dis
import hashlib
import inspect
import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from orchestrator.execution import sources
from orchestrator.execution.command import Command
from orchestrator.execution.function import Function
from orchestrator.storage.versioning import OPTIONAL, Fingerprint

_CONSTANTS = int, float, complex, str, bytes, type(None), Path
_MOST_FUNCTIONS = 1_000  # that an objective calls


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[
        :16
    ]


@lru_cache(1_000)
def _file_digest(file: Path, changed: int, size: int) -> str:
    """The last two only keep the cache true."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def of_files(files: Iterable[Path], root: Path, others: Mapping[str, Any]) -> Fingerprint:
    """With digests of other parts. A file's name stays the same if the folder moves."""
    parts = {name: digest(content) for name, content in others.items()}
    modified = {}
    for file in files:
        name = os.path.relpath(file, root) if file.is_relative_to(root) else str(file)
        with suppress(OSError):  # a trial may just have removed it
            status = file.stat()
            parts[name] = _file_digest(file, status.st_ctime_ns, status.st_size)
            modified[name] = status.st_mtime
    return Fingerprint(parts, modified)


def _of_command(command: Command, root: Path) -> Fingerprint:
    others: dict[str, Any] = {
        "task.command": command.arguments,
        "task.setup": command.setup,
        "task.teardown": command.teardown,
        "task.env": command.environment,
    }
    for name, text in command.files.items():
        others[f"the template of {name}"] = text, command.sources.get(name)
    others |= {
        f"the options of {n}": typed for n, typed in command.templates.written.items() if typed
    }
    others |= {f"{OPTIONAL}task.read.{name}": read.pattern for name, read in command.read.items()}
    others["task.read"] = next(iter(command.read)) if len(command.read) == 1 else bool(command.read)
    for name, forms in command.flags.items():
        others |= {f"{OPTIONAL}the arg of {name} ({value})": forms[value] for value in forms}

    stages = [*command.setup, command.arguments, *command.teardown]
    named = [file for words in stages for file in sources.named_in(words, root)]
    program = root / command.arguments[0]
    if "/" in command.arguments[0] and not command.setup and program.is_relative_to(root):
        named += [program] if program.is_file() else []  # a set-up might build it
    files = sources.with_what_they_use(named, root)
    return of_files(files, root, others)


def _of_named_function(target: str, root: Path) -> Fingerprint:
    """It has been loaded."""
    source = target.rpartition(":")[0]
    path = source if source.endswith(".py") else getattr(sys.modules.get(source), "__file__", None)
    files = sources.with_what_they_use([root / path] if path else [], root)
    ours = [file for file in files if file.is_relative_to(root) or source.endswith(".py")]
    return of_files(ours, root, {"task.function": target})


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _plain(value: Any) -> Any:
    """A constant as JSON. What can change, such as a list of calls so far, says nothing."""
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value) if isinstance(value, _CONSTANTS) else None


def _surroundings(function: FunctionType) -> list[Any]:
    """What it reads from around it and never assigns, and its arguments' defaults."""
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    named = {name: function.__globals__.get(name) for name in read}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            named[name] = cell.cell_contents
    values = [value for name, value in named.items() if name not in assigned]
    return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def _is_users(function: FunctionType) -> bool:
    file = Path(function.__code__.co_filename)
    is_library = "site-packages" in file.parts or file.is_relative_to(Path(os.__file__).parent)
    return not is_library and not str(function.__module__).startswith("orchestrator.")


def _of_callable(objective: Any) -> Fingerprint:
    """Its code and its constants, with those of the user's functions that it calls.

    Its file would not do: a script also holds the budget, and a notebook has no file.
    """
    waiting, content = [objective], []
    seen: list[FunctionType] = []
    for value in waiting:
        if isinstance(value, partial):
            waiting += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, MethodType):
            waiting.append(value.__func__)
        elif not isinstance(value, FunctionType):
            content.append(_plain(value))
            if value is objective:
                waiting += [
                    inspect.getattr_static(value, "__call__"),
                    getattr(value, "__wrapped__", None),
                ]
        elif value not in seen and len(seen) < _MOST_FUNCTIONS:
            seen.append(value)
            if _is_users(value):
                codes = _codes(value.__code__)
                content += [(c.co_code.hex(), _plain(c.co_consts), c.co_names) for c in codes]
                waiting += _surroundings(value)
            else:
                content.append(value.__qualname__)
                waiting.append(getattr(value, "__wrapped__", None))
    return Fingerprint({"the function": digest(content)}, {"the function": math.inf}, is_vague=True)


def fingerprint(objective: Function | Command, root: Path) -> Fingerprint:
    if isinstance(objective, Command):
        return _of_command(objective, root)
    if isinstance(objective.target, str):
        return _of_named_function(objective.target, root)
    return _of_callable(objective.target)
