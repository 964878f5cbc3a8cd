import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from helpers import ALONE, addbo, cube, trials_in, write_study
from orchestrator import Choice, Float, Int, Study

OLD = {"a": Float(0, 1), "b": Float(0, 1), "c": Choice(["x", "y", "z"]), "w": Int(0, 9, size=2)}


def loss(p):
    return (p["a"] - 0.8) ** 2 + (p.get("b", 0) - 0.2) ** 2 + (p["c"] == "y") + p.get("d", 1) / 10


def test_every_kind_of_edit_keeps_the_trials_and_is_named(caplog):
    study, watcher = Study(OLD, path="s"), Study.open("s")
    study.optimize(loss, trials=20)
    before = study.trials
    new = {"a": Float(0, 0.5), "b": Float(0.3, 0.3), "c": Choice(["x", "y", "q"])}
    said = study.change_space(new | {"d": Float(0, 2, default=1)})
    assert said == [
        "narrowed a from [0, 1] to [0, 0.5]",
        "fixed b at 0.3",
        "changed c from {x,y,z} to {x,y,q}",
        "added d, which earlier trials had at 1.0",
        "removed w",
    ]
    assert study.best is None and "today's space" in caplog.text
    study.optimize(loss, trials=32)
    assert watcher.trials[:20] == before and watcher.space == study.space
    later = [trial.params for trial in study.trials[20:]]
    assert all(p["a"] <= 0.5 and p["b"] == 0.3 and p["c"] != "z" and "w" not in p for p in later)
    assert np.median([p["a"] for p in later]) > 0.4  # the trials outside have taught it
    assert "removed w" in addbo("status", "s").stdout and "w[1]" in addbo("export", "s").stdout
    addbo("report", "s")
    assert "removed w" in Path("s/report.html").read_text()


kinds = st.sampled_from(
    [
        *(Float(0, 1), Float(0.1, 9, log=True, default=2), Float(3, 3), Int(-3, 3), Int(1, 1)),
        *(Choice(["u"]), Choice(["u", 2]), Choice([None, True, "v"]), Float(-1, 0, size=2)),
        Int(0, 50, size=3, default=1),
        Float(0, 1, when={"k": 1}),
    ]
)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), kinds), min_size=2, max_size=3))
def test_any_edits_leave_finite_points_and_valid_suggestions(spaces):
    base = {"k": Choice([0, 1]), "x": Float(0, 1)}
    study = Study(base, optimizer="random")
    for space in spaces:
        study.change_space(base | space)
        study.optimize(lambda params: params["x"], trials=len(study.trials) + 2)
        study._engine.snapshot().space.validate(study.trials[-1].params)
    assert (np.abs(study._engine.snapshot().request().points - 0.5) <= 1).all()


def test_an_added_parameter_had_the_default_that_it_came_with():
    study = Study(cube(1), optimizer="random")
    study.tell(study.ask().id, 1)
    for default in (2, 7):
        study.change_space(cube(1) | {"n": Int(0, 9, default=default)})
    assert study.to_frame()["n"].tolist() == [2]


def test_an_edited_file_continues_its_study_and_reruns_within_the_new_space():
    file = write_study(optimizer="random", enqueue=[{"x": [0.3] * 4}])
    addbo("run", file, *ALONE, "budget.trials=3", "out=s")
    Study.open("s")._engine.ask("runner")
    config = yaml.safe_load(file.read_text())
    config["task"]["space"] |= {"x": {"float": [0.9, 1], "size": 4}, "n": {"int": [1, 3]}}
    file.write_text(yaml.safe_dump(config))
    assert "narrowed x" in addbo("run", file, *ALONE, "budget.trials=5", "out=s").stderr
    first, *_, rerun, _ = trials_in("s", "done")
    assert first.value == 0 and rerun.params["x"].min() >= 0.9 and "n" in rerun.params
    assert "trial 0 gave 0, but lies outside" in addbo("best", "s").stdout
    assert "direction" in addbo("resume", "s", "task.direction=maximize", ok=False).stderr


def test_a_limit_can_change_if_the_trials_returned_its_metric():
    study = Study(cube(1), metric="a", path="s")
    for value in (1, 2):
        study.tell(study.ask().id, {"a": value, "b": -value})
    assert Study(cube(1), metric="a", outcome_constraints=["b <= -2"], path="s").best.id == 1
    with pytest.raises(ValueError, match="trial 0 did not return it"):
        Study(cube(1), metric="a", outcome_constraints=["c <= 0"], path="s")


def test_a_pressed_bound_gets_a_wider_range_and_an_idle_one_does_not():
    space = {"rate": Float(1e-4, 1e-2, log=True), "idle": Float(2, 3), "size": Float(0, 5)}
    Study(space, path="s").optimize(lambda p: p["size"] / 5 - np.log(p["rate"]), trials=30)
    shown = addbo("status", "s").stdout
    assert "upper bound of rate. Try [0.0001, 0.1]" in shown and "bound of size" not in shown


def test_the_queue_is_stored_and_fills_in_from_the_best_trial():
    space = {"a": Float(0, 1), "kind": Choice(["p", "q"], default="p"), "n": Int(1, 9, default=3)}
    space["m"] = Float(0, 1, when={"kind": "q"})
    study = Study(space, constraints=["a + n <= 9.5"], path="s")
    study.enqueue({"a": 0.7})
    addbo("enqueue", "s", "m=0.25")
    addbo("enqueue", "s", "n=9")
    Study.open("s").optimize(lambda params: -params["a"], trials=4)
    first, second, third, defaults = (trial.params for trial in study.trials)
    assert first == {"a": 0.7, "kind": "p", "n": 3} and second == first | {"kind": "q", "m": 0.25}
    assert third["n"] == 9 and third["a"] <= 0.5 and (defaults["kind"], defaults["n"]) == ("p", 3)
    for params, message in [
        ({"nn": 1}, "Did you mean"),
        ({"n": 0}, "outside"),
        ({"a": 1, "n": 9}, "break"),
        ({"kind": "p", "m": 0}, "when"),
    ]:
        with pytest.raises(ValueError, match=message):
            study.enqueue(params)


def test_patience_callbacks_and_time():
    study, seen = Study(cube(2), optimizer="random"), []

    def falling(params, trial):
        return max(5 - trial.id, 0)

    study.optimize(falling, 99, patience=4, callbacks=[lambda s, t: seen.append((s, t.id))])
    assert seen == [(study, i) for i in range(10)]
    study.optimize(falling, trials=99, callbacks=[lambda study, trial: trial.id == 11])
    study.optimize(falling, time_budget="0.001s", trial_timeout="1m", trials=13)
    assert len(study.trials) in (12, 13)


def test_a_config_names_its_callbacks():
    code = """
def loss(params):
    return 1
def note(study, trial):
    print(trial.id, len(study.trials), file=open("seen", "a"))
"""
    write_study(code, optimizer="random", callbacks=["model.py:note"], budget={"patience": 1})
    assert "no gain" in addbo("run", "study.yaml", *ALONE, "out=s").stdout
    assert Path("seen").read_text() == "0 1\n1 2\n"
    assert json.loads(addbo("best", "s", "--json").stdout)["id"] == 0


def test_a_warm_start_survives_an_added_and_a_fixed_parameter():
    old = Study(OLD, optimizer="random")
    old.optimize(loss, trials=12)
    new = Study(OLD | {"b": Float(0.3, 0.3), "d": Int(1, 4, default=1)}, warm_start=old)
    assert [t.params["b"] for t in new.trials] == [t.params["b"] for t in old.trials]
    assert new.warm_start(old) == 0 and new.ask().params["b"] == 0.3


def test_a_limit_on_the_defaults_outlives_an_edit_that_keeps_them():
    goal = {"metric": "loss", "outcome_constraints": ["size <= 2 * default"], "path": "s"}
    space = {"x": Float(0, 1, default=0.5), "free": Float(0, 1)}
    Study(space, **goal).optimize(lambda p: {"loss": -p["x"], "size": 1}, 4)
    best = Study.open("s").best.id
    space |= {"free": Float(0, 9), "z": Float(0, 1, default=0.2)}
    assert Study(space, **goal).best.id == best
    moved = Study(space | {"x": Float(0, 1, default=0.1)}, **goal)
    assert moved.best is None and moved.ask().params["x"] == 0.1


def test_status_and_the_report_name_the_fronts_trials_that_lie_outside():
    goal = {"objectives": {"a": "minimize", "b": "maximize"}, "path": "s"}
    study = Study({"x": Float(0, 1)}, **goal)
    for x in (0.1, 0.2, 0.9):
        study.add({"x": x}, {"a": x, "b": x})
    Study({"x": Float(0.5, 1)}, **goal)
    addbo("report", "s")
    for text in (addbo("status", "s").stdout, Path("s/report.html").read_text()):
        assert "2 trials of the front lie outside" in text


def narrowed(*settings):
    study = Study({"a": Float(0, 1)}, optimizer="random", path="s")
    for a in settings:
        study.add({"a": a}, a)
    added = {"k": Choice([0, 1], default=0), "m": Float(0, 1, default=1, when={"k": 1})}
    study.change_space({"a": Float(0.4, 1, log=True, default=1), **added})
    return study


def test_a_trial_outside_the_space_is_filled_in_and_drawn():
    study = narrowed(0, 0.5, 0.9)
    assert study.best_observed.params == {"a": 0, "k": 0} and study.best.params["a"] == 0.5
    assert np.isfinite(study.figure("parallel").axes[0].get_xlim()).all()


def test_confirm_takes_the_best_trial_inside_the_space():
    result = narrowed(0, 0.5, 0.9).confirm(lambda p: p["a"], repeats=2)
    assert (result.trial, result.params["a"], result.gain) == (1, 0.5, 0.5)


def test_confirm_is_refused_while_no_trial_lies_inside():
    with pytest.raises(ValueError, match="no feasible trial lies in today's space"):
        narrowed(0.1).confirm(lambda p: p["a"])


def test_a_refused_config_changes_nothing_and_a_resume_keeps_new_limits():
    code = "def loss(p): return {'a': p['x'], 'b': -p['x']}"
    write_study(code, space={"x": {"float": [0, 1]}}, task={"metric": "a"}, optimizer="random")
    addbo("run", "study.yaml", *ALONE, "budget.trials=3", "out=s")
    mistyped = "task.space.x.float=[0,0.5]", "enqueue=[{y:1}]"
    addbo("run", "study.yaml", *ALONE, *mistyped, "out=s", ok=False)
    space = Study.open("s").space
    assert space["x"].high == 1
    Study(space, metric="a", optimizer="random", outcome_constraints=["b <= -2"], path="s")
    addbo("resume", "s", "budget.trials=4")
    assert [trial.feasible for trial in trials_in("s")] == [False] * 4
