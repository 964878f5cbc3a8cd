"""Gives a study the sources that `related` names, and remembers which it holds.

A list, from a config or from `Study(related=...)`, is the whole of the listed sources: one that it
no longer has stops teaching. One that was added by itself stays until it is removed.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.engine import related as kept
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.exchange.columns import known_names
from orchestrator.inputs.names import one_of
from orchestrator.integrations.mlflow.settings import resolve_uri
from orchestrator.launch import sources
from orchestrator.launch.importers.mlflow import uri_of
from orchestrator.launch.importers.source import Reader
from orchestrator.problem import Problem
from orchestrator.problem.related import RelatedStudy
from orchestrator.secrecy import variables
from orchestrator.secrecy.references import REFERENCE
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.store import Store

log = logging.getLogger("addbo")


@dataclass(frozen=True, kw_only=True)
class _Held:
    """What a study remembers of an entry. `Metadata.related_entries` has these by their keys."""

    names: dict[str, str]  # of its sources, by their keys
    is_listed: bool
    written: str | None = None  # a digest of its text, if that refers to a variable


Holdings = dict[str, _Held]


@dataclass(frozen=True, kw_only=True)
class Update:
    """A change to a study's sources, of which every one has been read and checked."""

    wanted: Holdings
    new: list[RelatedStudy] = field(default_factory=list)

    def apply(self, store: Store) -> None:
        """A study that needs no change is not written to."""
        if not self.new and self.wanted == _holdings(store):
            return
        with store.transaction():
            dropped = _names(_holdings(store)) - _names(self.wanted)
            kept.drop(store, dropped)
            kept.keep(store, self.new)
            entries = {key: asdict(held) for key, held in self.wanted.items()}
            store.update(related_entries=entries, related_edits=store.metadata.related_edits + 1)
        for study in self.new:
            sources.announce(study)
        for name in sorted(dropped):
            log.warning("related %s: it no longer teaches this study", name)


def _holdings(store: Store | None) -> Holdings:
    stored = store.metadata.related_entries if store else {}
    return {key: _Held(**held) for key, held in stored.items()}


def _names(holdings: Holdings) -> set[str]:
    return {name for held in holdings.values() for name in held.names.values()}


class _Gathering:
    """Reads entries one by one, and gives each new source a name that no other has."""

    def __init__(
        self,
        wanted: Holdings,
        problem: Problem,
        itself: Engine | Path | None,
        uri: Callable[[], str],
    ) -> None:
        self.wanted = wanted
        self._problem = problem
        self._itself = itself.resolve() if isinstance(itself, Path) else itself
        self._reader = Reader(columns=known_names(problem), mlflow_uri=uri, may_guess=True)
        self._new: dict[str, RelatedStudy] = {}  # by name

    def read(self, entry: sources.Entry, *, is_listed: bool, written: str | None = None) -> None:
        fetched = sources.fetch(entry, self._reader, self._itself)
        known = {key: name for held in self.wanted.values() for key, name in held.names.items()}
        names = {}
        for key, study in sources.matched(fetched, self._problem).items():
            name = known.get(key) or self._unused(study.name)
            names[key] = name
            self._new[name] = replace(study, name=name)
        self.wanted[entry.key] = _Held(names=names, is_listed=is_listed, written=written)
        sources.check_count(len(_names(self.wanted)))

    def _unused(self, name: str) -> str:
        return sources.unused(name, _names(self.wanted) | self._new.keys())

    def update(self) -> Update:
        return Update(wanted=self.wanted, new=list(self._new.values()))


def follow_list(
    listed: Sequence[Any], problem: Problem, folder: Path | None, mlflow_uri: str | None = None
) -> Update:
    """Reads the listed sources that the study in the folder lacks. It need not exist yet.

    `mlflow_uri` is where the study is about to log, if its config says.
    """
    sources.check_count(len(listed))
    store = Store(folder) if folder and (folder / FILE_NAME).exists() else None
    before = _holdings(store)
    wanted = {key: held for key, held in before.items() if not held.is_listed}

    resolved = []
    written: dict[str, str] = {}  # by key
    for source in listed:
        if not (isinstance(source, str) and REFERENCE.search(source)):
            resolved.append(source)
        elif held := _held_without_variable(source, before):
            wanted |= held
        elif text := variables.resolved(source):
            resolved.append(text)
            (entry,) = sources.entries_of([text])
            written[entry.key] = sources.digest(source)

    entries = sources.entries_of(resolved)
    for entry in entries:
        if entry.key in before:
            wanted[entry.key] = replace(
                before[entry.key], is_listed=True, written=written.get(entry.key)
            )

    def uri() -> str:
        return resolve_uri(variables.resolved(mlflow_uri)) if mlflow_uri else uri_of(store)

    gathering = _Gathering(wanted, problem, folder, uri)
    for entry in entries:
        if entry.key not in before:
            gathering.read(entry, is_listed=True, written=written.get(entry.key))
    return gathering.update()


def _held_without_variable(text: str, before: Holdings) -> Holdings:
    """What that text stood for, if it needs a variable that is not set. So a resume needs none."""
    try:
        variables.resolved(text)
    except UserError:
        return {key: held for key, held in before.items() if held.written == sources.digest(text)}
    return {}


def add(engine: Engine, given: Sequence[Any]) -> list[str]:
    """Reads those sources, also any that the study holds already. Returns their names."""
    store = engine.store
    before = _holdings(store)
    itself = store.folder if store.has_own_folder else engine
    gathering = _Gathering(dict(before), engine.problem, itself, partial(uri_of, store))
    resolved = [variables.resolved(one) if isinstance(one, str) else one for one in given]
    for entry in sources.entries_of(resolved):
        held = before.get(entry.key, _Held(names={}, is_listed=False))
        gathering.read(entry, is_listed=held.is_listed, written=held.written)
    update = gathering.update()
    update.apply(store)
    return [study.name for study in update.new]


def remove(store: Store, name: str) -> None:
    before = _holdings(store)
    one_of("related study", name, sorted(_names(before)))
    wanted = {}
    for key, held in before.items():
        names = {source: other for source, other in held.names.items() if other != name}
        if names:
            wanted[key] = replace(held, names=names)
    Update(wanted=wanted).apply(store)


def catch_up(store: Store, other: Store) -> None:
    """Gives a study the sources of another copy of it, if those were changed later."""
    edits = other.metadata.related_edits
    if edits <= store.metadata.related_edits:
        return
    with store.transaction():
        kept.take_over(store, other)
        store.update(related_entries=other.metadata.related_entries, related_edits=edits)
