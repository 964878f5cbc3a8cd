"""A study keeps its related studies, and learns from each once."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from pupils import SPACE, Pupil, source

from orchestrator import Float, Study
from orchestrator.engine import learning, related
from orchestrator.engine.engine import Engine
from orchestrator.optimizers import lessons
from orchestrator.storage.related_rows import RelatedRows
from orchestrator.storage.store import Store


@pytest.fixture
def learned(monkeypatch):
    """The sources that `learn` has been given."""
    given = []

    def learn(classroom, placed):
        given.append(placed)
        return lessons.learn(classroom, placed)

    monkeypatch.setattr(learning, "learn", learn)
    return given


def opened(space=SPACE, **options):
    return Study(space, optimizer=Pupil(), path="s", **options)


def keep(*studies):
    """As another process would."""
    related.keep(Store(Path("s")), studies)


def taught(study):
    """The names of the lessons that its next suggestion gets."""
    study.tell(study.ask().id, 1e6)
    return study._engine.optimizer.taught


def measure(study, count, floor=0):
    for _ in range(count):
        trial = study.ask()
        study.tell(trial.id, floor + (trial.params["x"] - 0.2) ** 2)


def test_sources_are_replaced_by_name_and_kept_all_or_none():
    store = opened()._engine.store
    keep(source("a"), source("b'; --"), source("c"))
    keep(source("a", best=0.7))
    related.drop(store, ["c", "unknown"])
    with pytest.raises(TypeError):
        keep(source("d"), replace(source("e"), params=[{"x": object()}]))
    assert related.names(store) == ["a", "b'; --"]
    assert store.related.study(store.related.digests()["a"]) == source("a", best=0.7)


def test_a_clusters_copy_takes_over_the_submitters_sources():
    ahead, sent = (Study(SPACE)._engine.store for _ in range(2))
    related.keep(ahead, [source("same"), source("grown"), source("dropped")])
    related.keep(sent, [source("same"), source("grown", best=0.7), source("added")])
    related.take_over(ahead, sent)
    assert ahead.related.outlines() == sent.related.outlines()


def test_a_lesson_is_learned_again_only_if_what_it_depends_on_changes(learned, monkeypatch):
    study = opened()
    keep(source("a"), source("b"))
    assert taught(study) == ["a", "b"]
    keep(source("a"), source("b"))
    assert taught(study) == taught(opened()) == ["a", "b"] and len(learned) == 2

    keep(source("b", best=0.7), source("c"))
    assert taught(study) == ["a", "b", "c"] and len(learned) == 4
    related.drop(study._engine.store, ["a", "b"])
    assert taught(study) == ["c"] and len(learned) == 4
    study.change_space(SPACE | {"x": Float(0, 2, default=0.5)})
    assert taught(study) == ["c"] and len(learned) == 5
    monkeypatch.setattr(lessons, "METHOD", lessons.METHOD + 1)
    assert taught(opened()) == ["c"] and len(learned) == 6
    study.change_space({"y": SPACE["y"]})
    assert taught(study) == []
    assert study.best.value == 1e6 and len(study.trials) == 8


def test_suggestions_and_snapshots_read_no_source_or_lesson_again(monkeypatch):
    study = opened()
    keep(source("a"))
    taught(study)
    (lesson,) = study._engine.optimizer.lessons
    monkeypatch.setattr(RelatedRows, "study", lambda *_: pytest.fail("it read the trials"))
    (stored,) = Engine.open("s").snapshot().request().lessons
    assert stored.as_json() == lesson.as_json()

    monkeypatch.delattr(RelatedRows, "lesson")
    assert len(Engine.open("s").snapshot().teachers) == 1
    monkeypatch.delattr(RelatedRows, "outlines")
    taught(study)
    assert study._engine.optimizer.lessons[0] is lesson


def test_an_interruption_loses_no_lesson_and_progress_is_shown(learned, caplog):
    def interrupted(function, shared, items):
        if learned:
            raise KeyboardInterrupt
        return [function(shared, item) for item in items]

    study = opened()
    keep(source("a"), source("b"))
    with pytest.raises(KeyboardInterrupt):
        study._engine.ask(fan_out=interrupted)
    assert "learned from a (1 of 2)" in caplog.text
    assert taught(opened()) == ["a", "b"] and len(learned) == 2


def test_a_pickled_study_has_its_sources():
    study = Study(SPACE, optimizer=Pupil())
    related.keep(study._engine.store, [source("a")])
    assert taught(pickle.loads(pickle.dumps(study))) == ["a"]


def test_an_optimizer_that_does_not_learn_says_so_once(learned, caplog):
    Study(SPACE, optimizer="random", path="s")
    keep(source("a"))
    for _ in range(2):
        measure(Study.open("s"), 2)
    assert caplog.text.count("random does not learn") == 1 and not learned


def test_an_earlier_version_teaches_without_its_failures_until_it_counts_again(learned):
    study = opened(version="pg15")
    measure(study, 10)
    study.tell(study.ask().id, None)
    study = opened(SPACE | {"z": Float(0, 1, default=0.5)}, version="pg16")
    measure(study, 5, floor=100)
    assert taught(study) == ["earlier version pg15 (from trial 0)"]
    (placed,) = learned
    assert placed.losses[:, 0].tolist() == [trial.value for trial in study.trials[:10]]
    assert placed.shared.tolist() == [True, True, False] and study.best.value >= 100
    study = opened(study.space, version="pg15")
    measure(study, 15)
    assert taught(study) == []  # pg16 has too few results


def test_a_version_that_agrees_or_only_failed_teaches_nothing():
    study = opened(version="broken")
    for _ in range(10):
        study.tell(study.ask().id, None)
    measure(opened(version="mended"), 10)
    study = opened(version="the same")
    measure(study, 5)
    assert taught(study) == []


def test_the_latest_three_versions_teach():
    study = Study(SPACE, optimizer="random", path="s")
    for version in range(5):
        study = Study(SPACE, optimizer="random", path="s", version=version)
        for step in range(8):
            study.add({"x": step / 8, "y": 0}, 100 * version + step)
    names = [teacher.outline.name for teacher in study._engine.snapshot().teachers]
    assert names == [f"earlier version {number} (from trial {8 * number})" for number in (1, 2, 3)]


def test_a_refuted_warm_start_teaches_with_its_failures(learned):
    rows = "".join(f"{step / 10},0,{step}\n" for step in range(10))
    Path("old.csv").write_text(f"x,y,value\n{rows}1,1,crashed\n")
    study = opened(warm_start="old.csv")
    measure(study, 6, floor=100)
    assert taught(study) == [f"warm start {Path('old.csv').resolve()} (from trial 0)"]
    assert learned[0].failed.tolist() == [False] * 10 + [True] and study.best.value >= 100
