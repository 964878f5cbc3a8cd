"""A private view of the user's folder, so that trials that run at once share no files.

A small folder is copied. A large one gets an overlay, in which the kernel copies a file once it is
written. Where no overlay is allowed, the large parts are linked, and watched for changes.
"""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.execution.processes.will import Will
from orchestrator.execution.view import overlay
from orchestrator.execution.view.survey import PREFIX, Treatment, is_small, survey

WORK = "work"  # in a trial's folder: what it changed in its view
_PARENT = "_parent"  # stands for `..` in there
Stamps = dict[Path, tuple[int, int]]  # each file's size, and when it was last written


def new_scratch(root: Path) -> Path:
    """An unused name. On the root's disk if possible, since a trial may be timing that disk."""
    places = [Path(tempfile.gettempdir()), Path("/var/tmp")]
    usable = [place for place in places if os.access(place, os.W_OK)]
    near = [place for place in usable if place.stat().st_dev == root.stat().st_dev]
    return (near or places)[0].resolve() / f"{PREFIX}{secrets.token_hex(5)}"


@cache
def _reused_scratch(root: Path) -> Path:
    scratch = new_scratch(root)
    Will(["rm", "-rf", str(scratch)])
    return scratch


@dataclass(frozen=True)
class View:
    root: Path  # the user's folder, resolved
    scratch: Path  # exists only while the view is in use
    kept: Path  # gets the files that were changed
    without: Sequence[str] = ()  # files of the root that it leaves out

    @property
    def folder(self) -> Path:
        """What stands for the root."""
        return self._mirrored(self.root)

    @property
    def plan(self) -> dict[str, Any]:
        """The view as the guard is told of it."""
        paths = [str(self.root), str(self.scratch), str(self.kept)]
        return {"view": paths, "without": list(self.without)}

    def reused(self) -> "View":
        """A worker imports a function once, so the paths that it notes must hold for each trial."""
        return replace(self, scratch=_reused_scratch(self.root))

    def untouched(self) -> list[str]:
        """The files in it that are still as the user has them. Large folders are not searched."""
        names = []
        for source, treatment in survey(self.root):
            if treatment in (Treatment.COPY, Treatment.LARGE) and source.is_file():
                with suppress(OSError):
                    if self._mirrored(source).stat().st_mtime_ns == source.stat().st_mtime_ns:
                        names.append(str(source.relative_to(self.root)))
        return names

    def lasting(self, value: Any) -> Any:
        """A path in the view becomes that of the kept file, or else of the user's."""
        if not isinstance(value, str) or not Path(value).is_relative_to(self.folder):
            return value
        relative = Path(value).relative_to(self.folder)
        home = self.kept if os.path.lexists(self.kept / relative) else self.root
        return str(home / relative)

    def _mirrored(self, path: Path) -> Path:
        return self.scratch / "top" / path.relative_to(path.anchor)

    @contextmanager
    def entered(self, *, may_mount: bool) -> Iterator[None]:
        """The view is the working directory in this block.

        A process that may mount must have one thread, and can be left in a namespace of its own.
        """
        self.scratch.mkdir(mode=0o700)
        with ExitStack() as stack:
            stack.callback(_remove, self.scratch)
            self._link_surroundings()
            copied: Stamps = {}
            stack.callback(self._keep_changes, copied)
            wants_overlay = may_mount and not is_small(self.root)
            if wants_overlay and overlay.is_possible(self.root, self.scratch):
                stack.enter_context(overlay.mounted(self.root, self.scratch, self.folder))
            else:
                large = self._fill()
                copied.update(_stamps(self.folder))
                stack.enter_context(_unchanged(large))
            for name in self.without:
                (self.folder / name).unlink(missing_ok=True)
            stack.callback(_move_to, self.root)
            _move_to(self.folder)
            yield

    def _link_surroundings(self) -> None:
        """So that `../data` leads where it always did."""
        self.folder.mkdir(parents=True)
        for parent in self.root.parents:
            with suppress(PermissionError):
                for entry in parent.iterdir():
                    with suppress(FileExistsError):  # the way down to the view
                        self._mirrored(entry).symlink_to(entry)

    def _fill(self) -> list[Path]:
        """Copies the root into the view, and returns what was too large and was linked."""
        folders = [self.root]
        large = []
        for source, treatment in survey(self.root):
            if treatment is Treatment.FOLDER:
                self._mirrored(source).mkdir()
                folders.append(source)
            elif treatment is Treatment.COPY:
                with suppress(FileNotFoundError):
                    self._copy(source)
            else:
                self._mirrored(source).symlink_to(source)
            if treatment is Treatment.LARGE:
                large.append(source)
        for folder in folders:  # last, since filling a folder changes its time
            with suppress(FileNotFoundError):
                shutil.copystat(folder, self._mirrored(folder))
        return large

    def _copy(self, source: Path) -> None:
        if source.is_symlink() and source.readlink().is_relative_to(self.root):
            self._mirrored(source).symlink_to(self._mirrored(source.readlink()))
        else:
            shutil.copy2(source, self._mirrored(source), follow_symlinks=False)

    def _keep_changes(self, copied: Stamps) -> None:
        for file, stamp in _stamps(self.scratch / "top").items():
            relative = Path(os.path.relpath(file, self.folder))
            original = self.root / relative
            if stamp == (copied.get(file) or _stamps(original).get(original)):
                continue
            parts = [_PARENT if part == ".." else part for part in relative.parts]
            target = self.kept.joinpath(*parts)
            with suppress(OSError):  # no reason to lose the result
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)


def _stamps(top: Path) -> Stamps:
    """The stamps of the plain files at or under a path, without Python's caches."""
    stamps = {}
    waiting = [top]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                stamps[path] = status.st_size, status.st_mtime_ns
            elif stat.S_ISDIR(status.st_mode) and path.name != "__pycache__":
                waiting += path.iterdir()
    return stamps


@contextmanager
def _unchanged(linked: list[Path]) -> Iterator[None]:
    """A result is refused if it may rest on what another trial wrote."""
    before = {top: _stamps(top) for top in linked}
    yield
    for top, stamps in before.items():
        if _stamps(top) != stamps:
            raise OSError(
                f"{top} changed while the trial ran. It is too large to copy, so parallel trials "
                "share it: write to the trial's own folder instead, or use parallel=1"
            )


def _move_to(folder: Path) -> None:
    os.chdir(folder)
    os.environ["PWD"] = str(folder)  # from which `make` and others take it


def _remove(scratch: Path) -> None:
    for folder, names, _ in os.walk(scratch):
        for inner in (Path(folder, name) for name in names):
            if not inner.is_symlink():
                with suppress(OSError):
                    inner.chmod(0o700)  # a read-only folder cannot be emptied
    shutil.rmtree(scratch, ignore_errors=True)
