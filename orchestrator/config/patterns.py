"""Turns the entries of `task.workloads` into names. A pattern stands for the files that match."""

import glob
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.execution.definition.sources import is_file
from orchestrator.problem.workloads import MAX_WORKLOADS
from orchestrator.space.parameters import as_text
from orchestrator.storage.database import FILE_NAME

_FORM = "a list of names or patterns, like [tpcc, data/*.bin]"


def workload_names(entries: Any, root: Path, key: str) -> list[str]:
    """Patterns start from `root`. A file that several entries match is one workload."""
    names: list[str] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, Mapping) and list(entry) == ["name"]:
            names.append(_text(entry["name"], key))
        elif _is_pattern(_text(entry, key), root):
            names += sorted(set(_matches(entry, root, key)).difference(names))
        else:
            names.append(_text(entry, key))
        if len(names) > MAX_WORKLOADS:
            raise UserError(f"{key} gives over {MAX_WORKLOADS:,} workloads, which is the limit")
    return names


def as_entry(name: str) -> Any:
    """The entry that gives that name, and is not taken for a pattern."""
    return {"name": name} if glob.has_magic(name) else name


def _text(entry: Any, key: str) -> str:
    if entry is None or isinstance(entry, list | Mapping):
        raise UserError(f"{key} must be {_FORM}, but holds {entry!r:.100}")
    return as_text(entry)


def _is_pattern(entry: str, root: Path) -> bool:
    return glob.has_magic(entry) and not is_file(root / entry)


def _matches(pattern: str, root: Path, key: str) -> list[str]:
    """Up to just past the limit."""
    found = list(islice(_users_files(pattern, root), MAX_WORKLOADS + 1))
    if not found:
        raise UserError(
            f"{key}: nothing matches {pattern} (looked from {root}). "
            f'If that is a name and no pattern, write {{name: "{pattern}"}}'
        )
    return found


def _users_files(pattern: str, root: Path) -> Iterator[str]:
    """What a study has written is left out, or each run would find more workloads."""
    expanded = os.path.expanduser(pattern)  # noqa: PTH111 (pathlib raises if there is no home)
    for name in glob.iglob(expanded, root_dir=root, recursive=True):  # noqa: PTH207 (or absolute)
        folders = [Path(name), *Path(name).parents[:-1]]
        if not any(is_file(root / folder / FILE_NAME) for folder in folders):
            yield name
