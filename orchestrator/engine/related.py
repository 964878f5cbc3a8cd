"""Keeps copies of related studies, so that a study goes on after they have moved or grown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from orchestrator.problem.related import RelatedStudy
from orchestrator.storage.database import storable
from orchestrator.storage.related_rows import Packed
from orchestrator.storage.store import Store


def names(store: Store) -> list[str]:
    """In the order in which they were first kept."""
    return list(store.related.digests())


def keep(store: Store, studies: Sequence[RelatedStudy]) -> None:
    """Stores all or none. Each takes the place of any with its name, unless the two are equal."""
    packed = [Packed.of(replace(study, name=storable(study.name))) for study in studies]
    kept = store.related.digests()
    changed = [new for new in packed if new.outline.digest != kept.get(new.outline.name)]
    if not changed:
        return
    with store.transaction():
        for new in changed:
            store.related.save(new)
            verb = "updated" if new.outline.name in kept else "added"
            _record(store, f"{verb} the related study {new.outline.name}")


def drop(store: Store, unwanted: Iterable[str]) -> None:
    """Removes those of these names that the study has."""
    gone = sorted(set(map(storable, unwanted)).intersection(names(store)))
    if not gone:
        return
    with store.transaction():
        for name in gone:
            store.related.delete(name)
            _record(store, f"removed the related study {name}")


def take_over(store: Store, other: Store) -> None:
    """Gives the study just the related studies that another copy of it has."""
    ours, theirs = store.related.digests(), other.related.digests()
    lacking = [digest for name, digest in theirs.items() if digest != ours.get(name)]
    keep(store, list(filter(None, map(other.related.study, lacking))))
    drop(store, ours.keys() - theirs.keys())


def _record(store: Store, sentence: str) -> None:
    """What a study begins with is no change to it."""
    if store.trials.count():
        store.record_edit(sentence)
