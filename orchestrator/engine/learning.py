"""Learns the lessons that a suggestion lacks, and stores them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from orchestrator.engine.cache import Cache
from orchestrator.engine.teachers import Kinship, Teacher
from orchestrator.inputs.text import printable
from orchestrator.models.runtime import one_thread
from orchestrator.optimizers.history import History
from orchestrator.optimizers.lessons import Classroom, Learner, Lesson, learn
from orchestrator.optimizers.protocol import FanOut, Optimizer
from orchestrator.problem import Problem
from orchestrator.problem.related import Placed, placed

AGREEMENT = "agreement/"  # before a teacher's name, in a trial's notes
log = logging.getLogger("addbo")


@runtime_checkable
class ParallelFanOut(Protocol):
    """A fan-out that can give each item a task, and yield the results in order as they come."""

    def singly(
        self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any], *, uses: type
    ) -> Iterator[Any]: ...


def taught_history(cache: Cache, optimizer: Optimizer, fan_out: FanOut) -> History:
    """The live history, with lessons if the optimiser takes them. Call it in no transaction."""
    history, teachers = cache.history_and_teachers()
    history.lessons = ()
    if not teachers:
        return history
    if not isinstance(optimizer, Learner):
        _note_ignored(cache, teachers)
        return history

    axes = history.problem.space.axes.keys()
    usable = [teacher for teacher in teachers if not axes.isdisjoint(teacher.outline.axes)]
    unlearned = [teacher for teacher in usable if cache.teachers.lesson(teacher) is None]
    if not unlearned:
        history.lessons = cache.teachers.lessons(usable)
        return history

    with cache.store.transaction():
        cache.store.update(learns=True)
        cache.store.related.delete_other_lessons([teacher.key for teacher in usable])
    _learn(cache, history.problem, unlearned, optimizer, fan_out)
    return taught_history(cache, optimizer, fan_out)  # the study may have changed meanwhile


def agreement_notes(agreements: Sequence[dict[str, Any]]) -> dict[str, float]:
    """For the notes of a trial, from which MLflow gets a curve for each teacher."""
    return {AGREEMENT + agreement["name"]: agreement["chance"] for agreement in agreements}


def _note_ignored(cache: Cache, teachers: Sequence[Teacher]) -> None:
    """Warns once in the life of a study, and only of what the user has asked for."""
    was_asked = any(teacher.kinship is Kinship.RELATED_STUDY for teacher in teachers)
    if was_asked and cache.store.metadata.learns is not False:
        cache.store.update(learns=False)
        name = cache.identity.optimizer["name"]
        log.warning("the optimizer %s does not learn from related studies. `auto` does", name)


def _learn(
    cache: Cache, problem: Problem, teachers: Sequence[Teacher], learner: Learner, fan_out: FanOut
) -> None:
    """Each lesson is stored as it comes, so an interruption loses none that was learned."""
    several = len(teachers) > 1
    subject = f"{len(teachers)} sources" if several else printable(teachers[0].outline.name)
    log.warning("related: learning from %s", subject)

    sources = {}
    for teacher in teachers:
        if study := teacher.read():
            sources[teacher.key] = placed(study, problem)
    classroom = Classroom(problem.space, cache.identity.seed, learner)
    learned = _each_lesson(classroom, list(sources.values()), fan_out)
    for count, (key, lesson) in enumerate(zip(sources, learned, strict=True), 1):
        name = sources[key].name
        cache.store.related.save_lesson(name, key, lesson.as_json())
        if several:
            log.warning("related: learned from %s (%d of %d)", printable(name), count, len(sources))


def _each_lesson(classroom: Classroom, sources: list[Placed], fan_out: FanOut) -> Iterator[Lesson]:
    if isinstance(fan_out, ParallelFanOut):
        yield from fan_out.singly(learn, classroom, sources, uses=type(classroom.learner))
        return
    for source in sources:
        with one_thread():
            (lesson,) = fan_out(learn, classroom, [source])
        yield lesson
