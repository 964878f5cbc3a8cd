import math

import numpy as np
import pytest

from helpers import cube
from orchestrator import Float, Study

TWO = {"a": "minimize", "b": "maximize"}


def told(results, space=None, **goal):
    study = Study(space or cube(2), optimizer="random", **goal)
    for result in results:
        study.tell(study.ask().id, result)
    return study


@pytest.mark.parametrize(
    ("text", "name", "kept", "broken"),
    [
        ("p99 <= 20", "p99", 20, 20.01),
        ("p99<20", "p99", 19.99, 20),
        ("-1e-3 >= val/loss", "val/loss", -0.001, 0),
        ("hit rate >= 9 / 10", "hit rate", 0.9, 0.89),
        ("1 <= `2*x` <= 2", "`2*x`", 2, 0.5),
        ("tps <= 7", "tps", 7, 8),
    ],
)
def test_a_limit_as_people_write_it(text, name, kept, broken):
    results = [{"tps": 1, name.strip("`"): value} for value in (broken, kept)]
    study = told(results, metric="tps", direction="maximize", outcome_constraints=[text])
    assert [(t.status, t.feasible) for t in study.trials] == [("done", False), ("done", True)]
    assert study.best.id == 1 and study.pareto == [study.best]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"outcome_constraints": [1]}, "must be a list"),
        ({"outcome_constraints": ["p99 == 2"]}, "needs <= or >="),
        ({"outcome_constraints": ["p99 <= 2 * p50"]}, "one metric with a number"),
        ({"outcome_constraints": ["2 * p99 <= 2"]}, "one metric with a number"),
        ({"outcome_constraints": ["p99 <= 20ms"]}, "one metric with a number"),
        ({"outcome_constraints": ["p99 <= default"]}, "no parameter has a default"),
        ({"outcome_constraints": ["p <= 1"] * 21}, "limit is 20"),
        ({"constraints": ["p99 <= 2"]}, "belongs in outcome_constraints"),
        ({"objectives": dict.fromkeys("abcde", "minimize")}, "1 to 4"),
        ({"objectives": ["a", "b"]}, "must map"),
        ({"objectives": TWO | {"c": "max"}}, "objective 'c'.*'maximize'"),
        ({"objectives": TWO | {"c": {"wurst": 1}}}, "Did you mean 'worst'"),
        ({"objectives": TWO, "metric": "a"}, "not both"),
        ({"objectives": TWO, "optimizer": "add_gp_ucb"}, "add_gp_ucb cannot take several"),
        ({"outcome_constraints": ["p <= 1"], "optimizer": "direct"}, "direct cannot take outcome"),
    ],
)
def test_a_bad_goal_is_refused(goal, message):
    with pytest.raises(ValueError, match=message):
        Study(cube(2), **goal)


def test_a_wrong_metric_is_named_with_those_that_were_returned():
    study = Study(cube(2), metric="tps", outcome_constraints=["p99 <= 2"])
    trial = study.ask()
    with pytest.raises(
        ValueError, match=r"\['tps', 'p_99'\] has no entry 'p99'. Did you mean 'p_99'"
    ):
        study.tell(trial.id, {"tps": 1, "p_99": 1})
    with pytest.raises(ValueError, match="no names, but needs 'tps', 'p99'"):
        study.tell(trial.id, 3)
    study.tell(trial.id, {"tps": 1, "p99": math.inf})
    (trial,) = study.trials
    assert (trial.status, trial.feasible) == ("failed", None)
    assert "['tps', 'p99'], 'p99' is not a finite number: inf" in trial.error


def test_with_nothing_feasible_there_is_no_best_but_a_nearest_miss(caplog):
    results = [{"value": 0, "p": 9, "q": 1}, {"value": 5, "p": 3, "q": 1}, None]
    study = told(results, outcome_constraints=["p <= 2", "q >= 0"])
    assert study.best is None and study.recommended is None and study.pareto == []
    assert "nearest miss is trial 1, which breaks p <= 2 with 3" in caplog.text


def test_a_relative_limit_waits_for_the_defaults_and_tries_them_again():
    space = {"x": Float(0, 1, default=0.25), "y": Float(0, 1)}
    study = Study(space, outcome_constraints=["p <= 1.1 * default + 1"])
    first, second, third = study.ask(), study.ask(), study.ask()
    study.tell(second.id, {"value": 1, "p": 12})
    study.tell(third.id, {"value": 0, "p": 12.1})
    assert [trial.feasible for trial in study.trials] == [None] * 3 and study.best is None
    study.tell(first.id, None)
    again = study.ask()
    assert again.params == first.params == {"x": 0.25, "y": 0.5}
    study.tell(again.id, {"value": 2, "p": 10})
    assert [trial.feasible for trial in study.trials] == [None, True, False, True]
    assert study.best.id == second.id and study.ask().params != first.params


def test_a_run_ends_if_the_defaults_that_a_limit_needs_keep_failing():
    study = Study({"x": Float(0, 1, default=0)}, outcome_constraints=["p <= default"])
    study.add({"x": 1}, {"value": 1, "p": 1})
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        study.optimize(lambda params: 1 / params["x"], trials=50)
    assert len(study.trials) == 4


def test_the_front_is_what_no_feasible_trial_beats():
    pairs = [(1, 1), (2, 3), (2, 2), [0, 9], np.array([3, 4]), (1, 1), (math.nan, 5)]
    study = told(pairs, objectives=TWO, outcome_constraints=["b <= 5"])
    assert [trial.id for trial in study.pareto] == [0, 5, 1, 4]
    assert study.pareto[2].metrics == {"a": 2, "b": 3} and study.pareto[2].value is None
    with pytest.raises(ValueError, match="pareto"):
        _ = study.best
    with pytest.raises(ValueError, match="3 entries, for a, b"):
        study.add({"x": [0, 0]}, (1, 2, 3))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_hypervolume_equals_a_count_of_unit_cubes(count):
    results = np.random.default_rng(count).integers(8, size=(25, count))
    objectives = {name: {"direction": "minimize", "worst": 6} for name in "abcd"[:count]}
    objectives["a"] = {"direction": "maximize", "worst": -6}
    study = told(results * [-1, 1, 1, 1][:count], objectives=objectives)
    cubes = sum((results <= corner).all(1).any() for corner in np.ndindex(*[6] * count))
    assert study.hypervolume == cubes > 0
