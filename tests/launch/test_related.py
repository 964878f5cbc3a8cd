import copy
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import ALONE, addbo, write_study
from orchestrator import Choice, Float, Int, Study
from orchestrator.exchange.related.thinning import MAX_ROWS
from orchestrator.launch.copies import copy_studies
from orchestrator.problem.related import placed

SPACE = {"x": Float(0, 1), "kind": Choice(["a", "b", True])}
CLEAN = "x,kind,tps\n0.25,a,10.5\n1.5,true,20\n0.75,b,\n"


def source(path=None, count=3, **options):
    study = Study({"x": Float(0, 1)}, path=path, **options)
    for number in range(count):
        study.add({"x": number / 10}, number)
    return study


def held(study):
    if not isinstance(study, Study):
        study = Study.open(study)
    rows = study._engine.store.related
    return {name: rows.study(digest) for name, digest in rows.digests().items()}


def only(study):
    (kept,) = held(study).values()
    return kept, placed(kept, study._engine.problem)


def written(text):
    Path("old.csv").write_text(text)
    return "old.csv"


def from_csv(text, suffix="", **options):
    return only(Study(SPACE, related=written(text) + suffix, **options))


def test_a_study_with_another_space_metric_and_direction_is_matched_by_name(caplog):
    theirs = {"X": Float(0, 4), "kind": Choice(["a", "on", "c"]), "gone": Int(0, 9)}
    old = Study(theirs, metric="tps", direction="maximize", optimizer="random")
    old.add({"X": 3.0, "kind": "on", "gone": 1}, 7)
    old.add({"X": 0.5, "kind": "c", "gone": 2}, None)
    old.ask()
    study = Study(SPACE | {"new": Float(0, 1)}, related=old)

    kept, arrays = only(study)
    assert kept.params[0] == {"x": 3.0, "kind": True, "gone": 1}
    assert arrays.points[0, 0] > 1
    assert arrays.losses[0, 0] == -7
    assert arrays.failed.tolist() == [False, True]
    assert arrays.shared.tolist() == [True, True, False]
    assert arrays.signed.all()
    assert not study.trials
    for words in (
        "2 of 3 parameters: x, kind",
        "nothing of new",
        "them: gone",
        "too: c",
        "pending",
    ):
        assert words in caplog.text
        assert words in "\n".join(kept.account)


@pytest.mark.parametrize(
    ("theirs", "value", "ours", "expected"),
    [
        (Int("1GB", "8GB"), "2GB", Int("64MB", "512MB"), 2 * 2**30),
        (Int(64, 4096), 128, Int("64MB", "8GB"), 2**27),
        (Int(1, 2**40), 2**27, Int("64MB", "8GB"), 2**27),
        (Int("64MB", "8GB"), "128MB", Int(64, 4096), 128),
        (Choice(["64MB", "1GB"]), "1GB", Int("64MB", "8GB"), 2**30),
        (Choice(["1", "2"]), "2", Int(1, 4), 2),
    ],
)
def test_values_are_brought_into_todays_units(theirs, value, ours, expected):
    old = Study({"size": theirs})
    old.add({"size": value}, 1)
    assert only(Study({"size": ours}, related=old))[0].params == [{"size": expected}]


def test_values_that_cannot_be_compared_are_left_out_by_name():
    old = Study({"x": Float(0, 1, special=-1), "wait": Float("1ms", "9s"), "kind": Choice([7, 8])})
    old.add({"x": -1, "wait": "1s", "kind": 7}, 1)
    old.add({"x": 0.5, "wait": "1s", "kind": 7}, 2)
    kept, _ = only(Study(SPACE | {"wait": Int("1MB", "9MB")}, related=old))
    assert kept.params == [{"x": 0.5}]
    for words in ("wait is left out", "kind is left out", "trial 0: its x"):
        assert words in "\n".join(kept.account)


def test_conditions_and_ordered_options_are_todays():
    space = {"n": Choice([1, 2, 8], ordered=True), "x": Float(0, 1, when={"n": [8]})}
    study = Study(space, related=written("n,x,value\n7,0.9,1\n1,0.9,2\n"))
    expected = [study._engine.problem.space.encode(row) for row in ({"n": 8, "x": 0.9}, {"n": 1})]
    assert only(study)[1].points == pytest.approx(np.array(expected))


def test_objectives_and_limits_match_by_name():
    old = Study(SPACE, objectives={"speed": "maximize", "cost": "minimize"})
    old.add({"x": 0, "kind": "a"}, {"speed": 1, "cost": 2, "recall": 3})
    objectives = {"cost": "minimize", "speed": "maximize", "size": "minimize"}
    study = Study(SPACE, objectives=objectives, outcome_constraints=["recall >= 1"], related=old)
    np.testing.assert_array_equal(only(study)[1].losses, [[2, -1, np.nan, -3]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Results\n\n" + CLEAN.replace(",", ";").replace(".", ","),
        "id,X,Kind,tps,note\n1,0.25,A,10.5,fine\n2,1.5,yes,20,\n3,0.75,b,crashed,\n",
        "run,x,kind,tps\n1,0.25,a,10.5\n2,1.5,true,20\n3,0.75,b,\nTotal,2.5,,30.5\n",
        "params.x,params.kind,params.y,metrics.tps\n0.25,a,1,10.5\n1.5,True,1,20\n0.75,b,1,\n",
    ],
)
def test_a_table_keeps_its_failures_and_its_rows_out_of_range(text):
    kept, arrays = from_csv(text)
    assert [list(row.values()) for row in kept.params] == [[0.25, "a"], [1.5, True], [0.75, "b"]]
    assert kept.results == [{"tps": 10.5}, {"tps": 20}, None]
    assert not arrays.signed[0]


def test_an_exports_own_columns_are_not_taken_for_parameters():
    kept, _ = from_csv("id,status,value,x,gone,partition_id,seconds\n0,done,3,0.5,7,0,0.1\n")
    assert "left out, since this study lacks them: gone" in kept.account


def test_a_tables_result_is_found_by_todays_name_or_by_the_users():
    text = "x,p99,tps\n0.5,3,40\n"
    with pytest.raises(ValueError, match=r"any of p99, tps. Name one, as in old.csv#tps"):
        from_csv(text)
    _, by_name = from_csv(text, metric="tps", direction="maximize")
    assert (by_name.losses[0, 0], by_name.signed[0]) == (-40, True)
    _, chosen = from_csv(text, "#p99", metric="tps", direction="maximize")
    assert (chosen.losses[0, 0], chosen.signed[0]) == (3, False)


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("", "gone", "related gone: there is no such file"),
        ("", "old.csv", "related old.csv: it has no header"),
        ("x,value\n", "old.csv", "related old.csv: it holds no result"),
        ("x,value\n0.5,\n", "old.csv", "related old.csv: it holds no result"),
        ("y,tps\n1,2\n", "old.csv", "related old.csv: it shares no parameter.*y"),
        (CLEAN, "old.csv#tpz", "Did you mean 'tps'"),
        (CLEAN, "s", "related s: it is this study itself"),
        (CLEAN, 3, "related takes paths"),
        (CLEAN, ["old.csv"] * 100, "may have 100 related sources"),
    ],
)
def test_a_bad_source_is_named_before_anything_changes(text, given, message):
    written(text)
    source("s")
    before = Path("s/study.db").read_bytes()
    related = [source(), *given] if isinstance(given, list) else [source(), given]
    with pytest.raises(ValueError, match=message):
        Study(SPACE, path="s", related=related)
    with pytest.raises(ValueError, match=message):
        Study.open("s").add_related(related)
    assert Path("s/study.db").read_bytes() == before


def test_a_refused_source_makes_no_study():
    with pytest.raises(ValueError, match="related study 2: it holds no result"):
        Study(SPACE, path="s", related=[source(), Study(SPACE)])
    assert not Path("s").exists()


def test_a_large_source_keeps_both_its_ends():
    values = np.random.default_rng(0).permutation(3 * MAX_ROWS)
    kept, arrays = from_csv("x,tps\n" + "".join(f"0.5,{value}\n" for value in values))
    assert len(kept.params) == MAX_ROWS
    assert {*range(100), *range(len(values) - 100, len(values))} <= set(arrays.losses[:, 0])


def test_a_stored_study_follows_its_list_and_keeps_what_was_added():
    first, second = source("a"), source("b")
    Study(SPACE, path="s", related=[first, "b"]).add_related(source("c"))
    second.add({"x": 1}, 9)
    shutil.rmtree("a")
    before = Path("s/study.db").read_bytes()
    for related in (None, ["a", "b/study.db"]):
        assert list(held(Study(SPACE, path="s", related=related))) == ["a", "b", "c"]
    assert Path("s/study.db").read_bytes() == before

    study = Study(SPACE, path="s", related="b")
    assert study.add_related("b") == ["b"]
    assert {name: len(kept.params) for name, kept in held(study).items()} == {"b": 4, "c": 3}
    study.remove_related("c")
    assert not held(Study(SPACE, path="s", related=[]))


def test_studies_in_memory_each_get_a_name():
    old = source()
    study = Study(SPACE, related=[old, copy.copy(old), old])
    assert study.add_related(source()) == ["study 1 (2)"]
    assert list(held(study)) == ["study 1", "study 2", "study 1 (2)"]


def test_the_copy_whose_sources_changed_last_gives_them_to_the_other():
    Study(SPACE, path="here", related=source("a"))
    copy_studies(Path("here"), Path("head"))
    Study.open("head").add({"x": 0, "kind": "a"}, 1)
    Study(SPACE, path="here", related=source("b"))
    shutil.copytree("head", "fetched")

    copy_studies(Path("here"), Path("head"))
    copy_studies(Path("fetched"), Path("here"))
    for folder in ("here", "head"):
        assert list(held(folder)) == ["b"]
        assert len(Study.open(folder).trials) == 1


def test_secrets_in_rows_and_addresses_are_not_stored(monkeypatch, caplog):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    written("x,kind,params.password,value\n0,a,hunter2,1\n1,db://me:hunter2@db/x,hunter2,2\n")
    old = Study({"x": Float(0, 1), "api_key": Choice(["hunter2"])})
    old.add({"x": 0, "api_key": "hunter2"}, 1)
    Study(SPACE, path="s", related=["old.csv", old])
    with pytest.raises(ValueError, match=r"nosuchdriver://me:\*\*\*@") as refusal:
        Study(SPACE, related="nosuchdriver://me:hunter2@localhost/x")
    assert "hunter2" not in caplog.text + str(refusal.value)
    assert b"hunter2" not in Path("s/study.db").read_bytes()


def test_a_config_lists_sweeps_and_variables_and_resumes_without_them(monkeypatch):
    quick = *ALONE, "optimizer=random", "budget.trials=2"
    file = write_study(folder="project")
    addbo("run", file, "-m", "seed=0,1", *quick, "out=project/2024")
    Path("old.csv").write_text("x[0],a,b\n0.5,1,2\n")
    monkeypatch.setenv("LAST_FILE", "old.csv#b")
    write_study(folder="project", related=[2024, "${oc.env:LAST_FILE}"])
    addbo("run", file, *quick, "out=s")
    *members, table = held("s")
    assert [name.startswith("project/2024/seed=") for name in members] == [True, True]
    assert table == "old.csv#b"

    addbo("run", file, "-m", "seed=1,2", *quick, "out=project/2024")
    for member in Path("project/2024").glob("seed=1*"):
        assert [name[:19] for name in held(member)] == ["project/2024/seed=0", "old.csv#b"]

    shutil.rmtree("project/2024")
    monkeypatch.delenv("LAST_FILE")
    addbo("resume", "s", "budget.trials=3")
    assert len(held("s")) == 3
    write_study(folder="project")
    assert "no longer teaches" in addbo("run", file, *quick, "out=s").stderr
    assert not held("s")
    assert not any(trial.outdated for trial in Study.open("s").trials)
