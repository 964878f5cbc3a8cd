import pickle
from pathlib import Path

import optuna
import pytest
from ray import tune

from orchestrator import Float, Study
from orchestrator.integrations import tutor
from orchestrator.integrations.optuna import AddboSampler
from orchestrator.integrations.tune import AddboSearch

TABLE = """Last week's runs
id;net.rate;kind;password;tps
1;0,1;b;hunter2;5
2;0,2;c;hunter2;7
3;0,3;a;hunter2;
"""
ONE_HOT = [[0, 1, 0], [0, 0, 0], [1, 0, 0]]  # of b, c and a, among a, b and an object


@pytest.fixture
def taught(monkeypatch):
    """The sources that are learned from, as they were placed."""
    sources = []
    learn = tutor.learn

    def watched(classroom, source):
        sources.append(source)
        return learn(classroom, source)

    monkeypatch.setattr(tutor, "learn", watched)
    Path("old.csv").write_text(TABLE)
    return sources


def objective(trial):
    trial.suggest_categorical("kind", ["a", "b", None])
    return trial.suggest_float("net/rate", 0, 1)


def test_the_sampler_learns_once_for_a_space_and_needs_its_source_no_more(taught):
    saved = pickle.dumps(AddboSampler(seed=0, related="old.csv"))
    Path("old.csv").unlink()
    study = optuna.create_study(sampler=pickle.loads(saved))
    study.optimize(objective, n_trials=4)
    (source,) = taught
    assert source.points[:, :3].tolist() == ONE_HOT
    assert source.points[:, 3] == pytest.approx([0.1, 0.2, 0.3])
    assert source.failed.tolist() == [False, False, True]
    assert b"hunter2" not in saved

    study.optimize(lambda trial: objective(trial) + trial.suggest_float("y", 0, 1), n_trials=3)
    assert [source.shared.tolist() for source in taught[1:]] == [[True, True, False]]


def test_the_sampler_keeps_the_ranges_of_branches_apart(taught):
    def branching(trial):
        is_wide = trial.suggest_categorical("kind", ["a", "b"]) == "b"
        return trial.suggest_float("net/rate", 0, 2 if is_wide else 1)

    study = optuna.create_study(sampler=AddboSampler(seed=0, related="old.csv"))
    for kind in "aabba":
        study.enqueue_trial({"kind": kind, "net/rate": 0.5})
    study.optimize(branching, n_trials=6)
    assert taught[-1].points[[0, 2], 1:].flatten() == pytest.approx([0.5, 0.05, 0.3, 0.5])


def test_the_adapters_name_a_source_that_is_missing_or_shares_nothing(taught):
    for adapter in (AddboSampler, AddboSearch):
        with pytest.raises(ValueError, match="related gone: there is no such"):
            adapter(related=["old.csv", "gone"])
    with pytest.raises(ValueError, match=r"related old\.csv: it shares no parameter"):
        AddboSearch(related="old.csv").set_search_properties("a", "min", {"z": tune.uniform(0, 1)})
    study = optuna.create_study(sampler=AddboSampler(related="old.csv"))
    with pytest.raises(ValueError, match=r"related old\.csv: it shares no parameter"):
        study.optimize(lambda trial: trial.suggest_float("z", 0, 1), n_trials=2)


def test_the_searcher_keeps_its_sources_through_a_restore(taught):
    space = {"kind": tune.choice(["a", "b", len]), "net": {"rate": tune.uniform(0, 1)}}
    ours = Study({"net/rate": Float(0, 1)})
    ours.add({"net/rate": 0.5}, 1)
    waiting = pickle.dumps(AddboSearch(related=["old.csv", ours]))
    Path("old.csv").unlink()
    search = pickle.loads(waiting)
    search.set_search_properties("loss", "min", space)
    search.suggest("first")
    search.save("saved.pkl")
    expected = search.suggest("second")
    assert [source.name for source in taught] == ["old.csv", "study 2"]
    assert taught[0].points[:, :3].tolist() == ONE_HOT

    for restored in (AddboSearch(), pickle.loads(waiting)):
        taught.clear()
        restored.restore("saved.pkl")
        assert restored.suggest("second") == expected
        assert [source.name for source in taught] == ["old.csv", "study 2"]
    for stored in (waiting, Path("saved.pkl").read_bytes()):
        assert b"hunter2" not in stored
    assert b"orchestrator" not in Path("saved.pkl").read_bytes()


def test_an_optuna_study_gives_its_directions_and_its_attributes(caplog):
    theirs = optuna.create_study(
        storage="sqlite:///o.db", study_name="a", directions=["maximize", "minimize"]
    )
    trial = theirs.ask()
    trial.suggest_float("x", 2, 3)
    trial.set_user_attr("p99", 4)
    theirs.tell(trial, [1, 2])
    objectives = {"speed": "minimize", "cost": "minimize"}
    for source in (theirs, "o.db", "o.db#a"):
        caplog.clear()
        Study({"x": Float(0, 1)}, objectives=objectives, related=source)
        assert "'value_0' stands for speed, and higher is better" in caplog.text
        assert "'value_1' stands for cost, and lower is better" in caplog.text
    Study({"x": Float(0, 1)}, related="o.db#a#p99")
    assert "'p99' stands for value, and its direction will be learned" in caplog.text
