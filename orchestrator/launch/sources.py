"""Reads the sources that `related` names, and changes nothing."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from orchestrator.engine.engine import Engine, snapshot_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.exchange.found import reasons
from orchestrator.exchange.related.matching import related_study
from orchestrator.exchange.related.past import Past, of_study
from orchestrator.exchange.related.tables import UnclearResult, of_sheet
from orchestrator.exchange.sheet import Sheet
from orchestrator.launch import importers
from orchestrator.launch.importers.mlflow import PREFIX as MLFLOW_PREFIX
from orchestrator.launch.importers.optuna import is_optuna_study, sheet_of
from orchestrator.launch.importers.source import Reader, Source
from orchestrator.launch.warm_start import absolute
from orchestrator.problem import Problem
from orchestrator.problem.related import RelatedStudy
from orchestrator.secrecy import variables
from orchestrator.secrecy.urls import hidden, starred
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.sweep import is_sweep, study_folders

MAX_SOURCES = 100  # each study of a sweep counts
log = logging.getLogger("addbo")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One thing that `related` lists. A sweep's folder is one entry, and several sources."""

    key: str  # the same whenever it is listed; a digest, since an address may hold a secret
    name: str
    given: Any  # a path or an address, an `Engine`, or a study of Optuna's


@dataclass(frozen=True, kw_only=True)
class Fetched:
    """A source that has been read, but not yet matched to a problem."""

    key: str
    name: str
    contents: Sheet | Past
    metric: str = ""  # that the user has named
    prefix: str = ""  # after which a metric would be named

    def matched(self, problem: Problem) -> RelatedStudy:
        past = self.contents
        metric = self.metric
        if isinstance(past, Sheet):
            try:
                past = of_sheet(past, problem, metric)
            except UnclearResult as error:
                advice = f"Name one, as in {self.prefix}{error.candidates[-1]}"
                raise UserError(f"{error}. {advice}") from None
            metric = next(iter(past.objectives)) if metric else ""
        return related_study(self.name, past, problem, metric)


def check_count(sources: int) -> None:
    if sources > MAX_SOURCES:
        raise UserError(
            f"a study may have {MAX_SOURCES} related sources, and that makes {sources:,}. "
            "Each study of a sweep counts"
        )


@contextmanager
def about(name: str) -> Iterator[None]:
    """Puts the source's name before any error of the user's that is raised inside."""
    try:
        yield
    except (UserError, OSError) as error:
        raise UserError(variables.censored(f"related {name}: {error}")) from None


def announce(study: RelatedStudy) -> None:
    log.warning("related %s: %s", study.name, "\n  ".join(study.account))


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(starred(text))).hexdigest()[:16]


def unused(name: str, taken: Collection[str]) -> str:
    """The name or, if it is taken, the name with a number."""
    numbered = (f"{name} ({number})" for number in count(2))
    return next(free for free in chain([name], numbered) if free not in taken)


def entries_of(sources: Sequence[Any]) -> list[Entry]:
    """Each once. A text that is empty, as a variable may be, names nothing."""
    check_count(len(sources))
    entries: dict[str, Entry] = {}
    for number, source in enumerate(sources, 1):
        if isinstance(source, str) and not source:
            continue
        entry = _entry(source, number)
        twin = entries.get(entry.key)
        if twin and twin.given is not entry.given and not isinstance(entry.given, str):
            entry = replace(entry, key=digest(f"{entry.key} {number}"))  # a copy has the same id
        entries.setdefault(entry.key, entry)
    return list(entries.values())


def _entry(source: Any, number: int) -> Entry:
    if isinstance(source, Engine) and source.store.has_own_folder:
        source = source.store.folder
    if isinstance(source, str | os.PathLike):
        text = absolute(source).removesuffix(f"/{FILE_NAME}")
        return Entry(key=digest(text), name=_name_of(text), given=text)
    if isinstance(source, Engine):
        return Entry(key=digest(source.store.metadata.id), name=f"study {number}", given=source)
    if is_optuna_study(source):
        is_nameless = source.study_name.startswith("no-name-")
        name = f"study {number}" if is_nameless else variables.censored(source.study_name)
        return Entry(key=digest(f"optuna {source.study_name}"), name=name, given=source)
    raise UserError(
        variables.censored(f"related takes paths, addresses and studies, not {source!r:.100}")
    )


def _name_of(text: str) -> str:
    """A path inside the current folder is shortened."""
    return variables.censored(starred(text).removeprefix(f"{Path.cwd()}/"))


def fetch(entry: Entry, reader: Reader, itself: Engine | Path | None = None) -> list[Fetched]:
    """The entry's sources, of which each holds something. `itself` is the study that learns."""
    with about(entry.name):
        if entry.given is itself:
            raise _is_itself()
        if isinstance(entry.given, str):
            return _at_place(entry, reader, itself)
        is_ours = isinstance(entry.given, Engine)
        contents = entry.given.snapshot() if is_ours else sheet_of(entry.given)
        return [Fetched(key=entry.key, name=entry.name, contents=_with_results(contents))]


def _at_place(entry: Entry, reader: Reader, itself: Engine | Path | None) -> list[Fetched]:
    hidden(entry.given)  # so that its password is masked in any message
    whole = Source(entry.given)
    importer = importers.importer_of(whole)
    source, metric, prefix = _split(whole, entry.name, has_parts=importer in importers.WITH_PARTS)
    if source.path and is_sweep(source.path):
        return _of_sweep(source.path, metric, itself)
    if isinstance(itself, Path) and source.path in (itself, itself / FILE_NAME):
        raise _is_itself()
    reader = replace(reader, columns=[*reader.columns, metric] if metric else reader.columns)
    contents = _with_results(importer.read(source, reader))
    return [
        Fetched(key=entry.key, name=entry.name, contents=contents, metric=metric, prefix=prefix)
    ]


def _split(source: Source, name: str, *, has_parts: bool) -> tuple[Source, str, str]:
    """The source without the metric that it names, that metric, and what goes before one.

    Where a `#` chooses a study or an experiment, as in `mlflow.db#tuning#tps`, it takes a second.
    """
    if not has_parts:
        return Source(source.place), source.name, f"{name}#"
    marks_before = 0 if source.text.startswith(MLFLOW_PREFIX) else 1
    marks = source.text.removeprefix(source.place).count("#")
    if marks <= marks_before:
        return source, "", name + "#" * (marks_before + 1 - marks)
    text, _, metric = source.text.rpartition("#")
    return Source(text), metric, name


def _is_itself() -> UserError:
    return UserError("it is this study itself")


def _of_sweep(folder: Path, metric: str, itself: Engine | Path | None) -> list[Fetched]:
    """Its studies that have no result yet are passed over."""
    members = [member for member in study_folders(folder) if member != itself]
    check_count(len(members))
    found = []
    for member in members:
        past = of_study(snapshot_of(member))
        if any(past.results.values()):
            text = f"{member}#{metric}" if metric else str(member)
            name = _name_of(text)
            found.append(Fetched(key=digest(text), name=name, contents=past, metric=metric))
    if not found:
        raise UserError("it holds no other study with a result")
    return found


def _with_results(contents: Sheet | Snapshot) -> Sheet | Past:
    if isinstance(contents, Sheet):
        if not contents.rows:
            raise UserError("it holds no result: it has no rows")
        return contents
    past = of_study(contents)
    if not any(past.results.values()):
        raise UserError("\n  ".join(["it holds no result", *reasons(past.left_out)]))
    return past


def matched(sources: Sequence[Fetched], problem: Problem) -> dict[str, RelatedStudy]:
    """One entry's sources, by key. A sweep may have studies of other tasks, which are left out."""
    studies = {}
    refusals = []
    for source in sources:
        try:
            with about(source.name):
                studies[source.key] = source.matched(problem)
        except UserError as error:
            refusals.append(error)
    if not studies:
        raise refusals[0]
    for refusal in refusals:
        log.warning("%s\n  so it is left out", refusal)
    return studies
