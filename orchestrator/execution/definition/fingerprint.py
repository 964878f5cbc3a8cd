"""Digests of what defines an objective, by which an edit to it is noticed."""

import hashlib
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from orchestrator.engine.versioning import OPTIONAL, Fingerprint
from orchestrator.execution.commands.command import Command
from orchestrator.execution.definition import sources
from orchestrator.execution.definition.callables import Definition
from orchestrator.execution.function import Function
from orchestrator.secrecy import variables


def digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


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
    settings = {
        "task.command": command.arguments,
        "task.setup": command.setup,
        "task.teardown": command.teardown,
        "task.env": command.environment,
    }
    others: dict[str, Any] = variables.neutral(settings)
    for name, text in command.files.items():
        others[f"the template of {name}"] = text, command.sources.get(name)
    others |= {
        f"the options of {n}": typed for n, typed in command.templates.written.items() if typed
    }
    others |= {f"{OPTIONAL}task.read.{name}": read.pattern for name, read in command.read.items()}
    others["task.read"] = next(iter(command.read)) if len(command.read) == 1 else bool(command.read)
    for name, forms in command.flags.items():
        others |= {
            f"{OPTIONAL}the arg of {name} ({value})": variables.neutral(forms[value])
            for value in forms
        }

    stages = variables.resolved([*command.setup, command.arguments, *command.teardown])
    first = stages[len(command.setup)][0]
    named = [file for words in stages for file in sources.named_in(words, root)]
    program = root / first
    if "/" in first and not command.setup and program.is_relative_to(root):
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


def _of_callable(objective: Any) -> Fingerprint:
    definition = Definition(objective)
    code, values = variables.censored([definition.code, definition.variables])
    parts = {OPTIONAL + name: digest(value) for name, value in values.items()}
    parts["the function"] = digest(code)
    return Fingerprint(parts, {"the function": math.inf}, is_vague=True)


def edited_files(parts: Mapping[str, str], root: Path) -> list[str]:
    """The files among a stored version's parts that are different now."""
    now = of_files((root / name for name in parts if sources.is_file(root / name)), root, {}).parts
    return [name for name in now if parts.get(name, now[name]) != now[name]]


def fingerprint(objective: Function | Command, root: Path) -> Fingerprint:
    if isinstance(objective, Command):
        return _of_command(objective, root)
    if isinstance(objective.target, str):
        return _of_named_function(objective.target, root)
    return _of_callable(objective.target)
