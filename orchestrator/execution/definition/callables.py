"""What defines a Python function: its code, and the values and the user's code that it reads.

Its file would not do. A script also holds the budget, and a notebook has no file.
"""

import dis
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_CONSTANTS = int, float, complex, str, bytes, type(None), Path
_MOST_OBJECTS = 2_000  # that are followed
_MOST_ENTRIES, _DEEPEST = 1_000, 4  # of a container, that are looked at
_LARGEST_ARRAY = 2**26  # bytes


def _codes(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _plain(value: Any, depth: int = 0) -> Any:
    """The value in a form that JSON can hold, or None if it is no plain data."""
    if isinstance(value, _CONSTANTS):
        return repr(value)
    if (
        isinstance(value, np.ndarray)
        and value.nbytes <= _LARGEST_ARRAY
        and not value.dtype.hasobject
    ):
        return hashlib.sha256(value.tobytes()).hexdigest()
    is_container = isinstance(value, dict | list | tuple | set | frozenset)
    if not is_container or len(value) > _MOST_ENTRIES or depth > _DEEPEST:
        return None
    entries = list(value.items() if isinstance(value, dict) else value)
    found = [_plain(entry, depth + 1) for entry in entries]
    return sorted(found, key=str) if isinstance(value, set | frozenset) else found


def _is_users_file(name: str | None) -> bool:
    if name is None:
        return False
    file = Path(name)
    libraries = Path(os.__file__).parent, Path(__file__).parents[2]
    return "site-packages" not in file.parts and not any(map(file.is_relative_to, libraries))


def _methods(kind: type) -> list[Any]:
    """The user's functions of a class and of its bases."""
    methods = []
    for base in kind.__mro__:
        for member in vars(base).values():
            # A property, a class method and a static method each wrap their function.
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if isinstance(function, FunctionType) and _is_users_code(function):
                methods.append(function)
    return methods


def _is_users_code(function: FunctionType) -> bool:
    name = function.__code__.co_filename
    return _is_users_file(name) and not name.startswith("<frozen")


def _read_by(function: FunctionType) -> dict[str, Any]:
    """What it reads from around it and never assigns, and its arguments' defaults."""
    codes = list(_codes(function.__code__))
    read = _outer_variables(function, codes)
    read |= _module_members(read, codes)
    for place, value in enumerate(function.__defaults__ or ()):
        read[f"default {place}"] = value
    return read | (function.__kwdefaults__ or {})


def _outer_variables(function: FunctionType, codes: list[CodeType]) -> dict[str, Any]:
    """The globals and the variables of its closure that it reads, and never assigns."""
    read = {}
    assigned = set()
    for step in chain.from_iterable(map(dis.get_instructions, codes)):
        if step.opname == "LOAD_GLOBAL":
            read[step.argval] = function.__globals__.get(step.argval)
        elif step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            assigned.add(step.argval)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            read[name] = cell.cell_contents
    return {name: value for name, value in read.items() if name not in assigned}


def _module_members(read: dict[str, Any], codes: list[CodeType]) -> dict[str, Any]:
    """What the code may take from the user's modules among `read`, as in `config.RATE`."""
    attributes = [name for code in codes for name in code.co_names]
    found: dict[str, Any] = {}
    for name, module in read.items():
        if isinstance(module, ModuleType) and _is_users_file(vars(module).get("__file__")):
            members = vars(module)
            found |= {f"{name}.{key}": members[key] for key in attributes if key in members}
    return found


class Definition:
    """Follows a callable to everything of the user's that it can reach by name."""

    def __init__(self, objective: Any) -> None:
        self.code: list[Any] = []
        self.variables: dict[str, Any] = {}  # which the trials themselves may change
        self._seen: dict[int, Any] = {}
        self._waiting = [("the function", objective)]
        for name, value in self._waiting:  # the list grows as parts are found
            self._take(name, value)

    def may_use(self, name: str) -> bool:
        """Whether its code has that name. Of a library's function nothing is known, so it may."""
        users = [entry[-1] for entry in self.code if isinstance(entry, tuple)]
        return not users or name in self.code or any(name in names for names in users)

    def _take(self, name: str, value: Any) -> None:
        data = _plain(value)
        if data is not None:
            self.variables[name] = data
        elif id(value) not in self._seen and len(self._seen) < _MOST_OBJECTS:
            self._seen[id(value)] = value
            self._waiting += self._parts_of(name, value)

    def _parts_of(self, name: str, value: Any) -> list[tuple[str, Any]]:
        """Notes the value's code, if it has any, and returns the values that it leads to."""
        if isinstance(value, partial):
            given = dict(enumerate(value.args)) | value.keywords
            return [(name, value.func), *((f"{name}({key})", given[key]) for key in given)]
        if isinstance(value, MethodType):
            return [(name, value.__func__), (name, value.__self__)]
        if isinstance(value, FunctionType) and _is_users_code(value):
            for code in _codes(value.__code__):
                self.code.append((code.co_code.hex(), _plain(code.co_consts), code.co_names))
            return [(f"{key} in {value.__name__}", read) for key, read in _read_by(value).items()]
        return self._parts_of_object(name, value)

    def _parts_of_object(self, name: str, value: Any) -> list[tuple[str, Any]]:
        methods = _methods(value if isinstance(value, type) else type(value))
        parts = [(name, method) for method in methods]
        fields = getattr(value, "__dict__", {})
        if methods:
            public = (key for key in fields if not key.startswith("__"))
            parts += [(f"{name}.{key}", fields[key]) for key in public]
        elif callable(value):  # a library's, which may wrap the user's
            self.code.append(getattr(value, "__qualname__", type(value).__qualname__))
            parts.append((name, fields.get("__wrapped__")))
        return parts
