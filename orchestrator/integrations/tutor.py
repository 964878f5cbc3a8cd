"""`related` for the adapters, which have no study to keep their sources and lessons in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator.errors import UserError
from orchestrator.exchange.related.masking import masked
from orchestrator.exchange.related.past import Past
from orchestrator.exchange.sheet import Sheet
from orchestrator.launch import sources
from orchestrator.launch.importers.mlflow import uri_of
from orchestrator.launch.importers.source import Reader
from orchestrator.launch.sources import Fetched
from orchestrator.models.runtime import one_thread
from orchestrator.optimizers.auto.optimizer import Auto
from orchestrator.optimizers.lessons import Classroom, Lesson, learn
from orchestrator.problem import Problem
from orchestrator.problem.related import RelatedStudy, placed
from orchestrator.space.options import boxed
from orchestrator.space.parameters import Choice, Parameter, index_of, same
from orchestrator.space.space import Space
from orchestrator.study import listed_sources

Saved = list[list[dict[str, Any]]]  # by entry, its sources as plain values
NO_OPTION = -1  # in place of an option's number, for one that the host's space lacks


def fetch(related: Any) -> Saved:
    """Reads the sources whole, before the space is known. They are never needed again."""
    reader = Reader(columns=[], mlflow_uri=partial(uri_of, None), may_guess=True)
    names: set[str] = set()
    seen: set[str] = set()
    saved = []
    for entry in sources.entries_of(listed_sources(related)):
        fetched = [source for source in sources.fetch(entry, reader) if source.key not in seen]
        seen |= {source.key for source in fetched}
        sources.check_count(len(seen))
        group = []
        for source in fetched:
            name = sources.unused(source.name, names)
            names.add(name)
            group.append(vars(source) | {"name": name, "contents": vars(masked(source.contents))})
        if group:
            saved.append(group)
    return saved


def _from_saved(saved: dict[str, Any]) -> Fetched:
    kind = Sheet if "header" in saved["contents"] else Past
    fields: dict[str, Any] = saved | {"contents": kind(**saved["contents"])}
    return Fetched(**fields)


def matched(saved: Saved, problem: Problem, *, strict: bool = True) -> list[RelatedStudy]:
    """Without `strict`, a source that does not fit is passed over."""
    studies: list[RelatedStudy] = []
    for group in saved:
        try:
            studies += sources.matched(list(map(_from_saved, group)), problem).values()
        except UserError:
            if strict:
                raise
    return studies


def as_choice(options: Sequence[Any]) -> Choice:
    """A host's options, as a source would have them. An object is known by its text."""
    stand_ins: list[Any] = []
    for place, option in enumerate(options):
        try:
            stand_in = boxed(option)
        except UserError:
            stand_in = str(option)
        is_repeated = any(same(stand_in, other) for other in stand_ins)
        stand_ins.append(f"option {place}" if is_repeated else stand_in)
    return Choice(stand_ins)


def numbered(study: RelatedStudy, space: Space) -> RelatedStudy:
    """With the space's parameters alone, and each option as its place, as the adapters hold it."""
    params = [
        {
            axis: _number(space.axes[axis], value)
            for axis, value in row.items()
            if axis in space.axes
        }
        for row in study.params
    ]
    return replace(study, params=params)


def _number(parameter: Parameter, value: Any) -> Any:
    if not isinstance(parameter, Choice):
        return value
    try:
        return index_of(parameter, value)
    except UserError:
        return NO_OPTION


def lessons_of(studies: Sequence[RelatedStudy], problem: Problem, seed: int) -> tuple[Lesson, ...]:
    """Those that say something of the problem's space."""
    classroom = Classroom(problem.space, seed, Auto())
    in_space = [placed(study, problem) for study in studies]
    with one_thread():
        return tuple(learn(classroom, source) for source in in_space if source.shared.any())
