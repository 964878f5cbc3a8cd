"""Finds the user's files that an objective runs: what it names, and what those name in turn."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

_MOST_FILES = 500
_LARGEST_READ = 2**20  # bytes of a script that is searched for further names
_WORD = re.compile(r"""[^\s'"`=;|&<>(),:]+""")
_SCRIPTS = {".sh", ".bash", ".zsh", ".mk"}
_MAKEFILES = "GNUmakefile", "makefile", "Makefile"
_CODE = (
    ".py .ipynb .r .jl .m .lua .pl .rb .js .ts .php .awk .sql .c .h .cc .cpp .hpp .cu .f .f90 .rs "
    ".go .java .scala .kt .cs .swift"
)
_SETTINGS = ".yaml .yml .toml .json .xml .ini .conf .cfg .cnf .properties .jmx .fio"
# Other files that a command names are its data, its logs and its output.
_SUFFIXES = {*_SCRIPTS, *_CODE.split(), *_SETTINGS.split()}


def _has_shebang(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(2) == b"#!"


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a word may be too long for a name, or name what may not be seen
        return False


def _is_source(path: Path, root: Path) -> bool:
    if not is_file(path):
        return False
    if path.suffix.lower() in _SUFFIXES or path.name in _MAKEFILES:
        return True
    try:
        return path.resolve().is_relative_to(root.resolve()) and _has_shebang(path)
    except OSError:
        return False


def _module_files(module: str, folders: Iterable[Path]) -> Iterator[Path]:
    """The files that importing a module would run, with its packages' `__init__.py`."""
    parts = [part for part in module.split(".") if part]
    for folder in folders:
        for count in range(1, len(parts) + 1):
            stem = folder.joinpath(*parts[:count])
            yield from filter(is_file, [stem / "__init__.py", Path(f"{stem}.py")])


def named_in(words: Iterable[str], root: Path) -> Iterator[Path]:
    """The sources that a command's words name, also inside a shell's script."""
    for text in words:
        for word in dict.fromkeys([text, *_WORD.findall(text)]):
            if word == "make":
                yield from filter(is_file, (root / name for name in _MAKEFILES))
            elif _is_source(root / word, root):
                yield root / word
    for module in re.findall(r"(?:^|\s)-m\s+([\w.]+)", " ".join(words)):
        yield from _module_files(f"{module}.__main__", [root])


@lru_cache(_MOST_FILES)
def _nodes(code: bytes) -> list[ast.AST]:
    """The imports and the constants in Python code."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return []
    wanted = ast.Import, ast.ImportFrom, ast.Constant
    return [node for node in ast.walk(tree) if isinstance(node, wanted)]


def _quoted_files(code: bytes, folders: list[Path]) -> Iterator[Path]:
    """The sources that Python code names in a string, as in `open("config.json")`."""
    for node in _nodes(code):
        name = node.value if isinstance(node, ast.Constant) else None
        if isinstance(name, str) and Path(name).suffix.lower() in _SUFFIXES:
            yield from filter(is_file, (folder / name for folder in folders))


def _imports(code: bytes) -> list[tuple[int, str]]:
    """For each import, its number of leading dots, and what may be a module's name."""
    found = []
    for node in _nodes(code):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names]
    return found


def _used_by(file: Path, root: Path) -> Iterator[Path]:
    if file.stat().st_size > _LARGEST_READ:
        return
    content = file.read_bytes()
    first_line = content.partition(b"\n")[0]
    if file.suffix == ".py" or (first_line.startswith(b"#!") and b"python" in first_line):
        for dots, module in _imports(content):
            folders = file.parents[dots - 1 : dots] if dots else [file.parent, root]
            yield from _module_files(module, folders)
        yield from _quoted_files(content, [root, file.parent])
    elif file.suffix in _SCRIPTS or file.name in _MAKEFILES or first_line.startswith(b"#!"):
        yield from named_in([content.decode(errors="replace").replace("\0", " ")], root)


def with_what_they_use(files: Iterable[Path], root: Path) -> list[Path]:
    """Installed packages are left out, since only the user's own folders are searched."""
    found = list(dict.fromkeys(files))
    for file in found:
        found += [used for used in dict.fromkeys(_used_by(file, root)) if used not in found]
        if len(found) >= _MOST_FILES:
            break
    return found[:_MOST_FILES]
