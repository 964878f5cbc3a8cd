import numpy as np
import pytest

from fixed_data import next_trials, uniform, with_results
from helpers import cube, seeded, sphere
from orchestrator import GPUCB, AddGPUCB, Float


def wavy(params):
    return np.sin(9 * params["x"]).sum()


@pytest.mark.parametrize(
    "optimizer",
    ["gp_ucb", "gp_ei", AddGPUCB(group_size=2), GPUCB(kernel="matern", nu=3.2)],
    ids=str,
)
def test_each_method_beats_random_search(optimizer, seed):
    study = with_results(sphere, uniform(40, 4, seed), optimizer=optimizer)
    at_random = study.best.value
    assert min(trial.value for trial in next_trials(study, sphere, 8)) < at_random / 3


def test_the_schedules_differ():
    def suggestion(beta):
        optimizer = AddGPUCB(groups=[["x[0]", "x[1]"], ["x[2]", "x[3]"]], beta=beta)
        return with_results(wavy, uniform(20, 4, seed=0), optimizer=optimizer).ask().params_json

    assert len(set(map(suggestion, ["practical", "additive_theorem", "finite_theorem"]))) == 3


def test_maximising_mirrors_minimising(seed):
    points = uniform(15, 4, seed)
    down = with_results(sphere, points, optimizer="gp_ucb")
    up = with_results(lambda p: -sphere(p), points, optimizer="gp_ucb", direction="maximize")
    assert up.ask().params_json == down.ask().params_json
    assert (up.best.id, up.best.value) == (down.best.id, -down.best.value)


def test_it_learns_the_partition_and_keeps_it(seed):
    def pairs(params):
        a, b, c, d = params["x"]
        return np.sin(5 * a * c) + np.cos(4 * (b - d))

    study = with_results(pairs, uniform(60, 4, seed), optimizer=AddGPUCB(group_size=2, cycle=1))
    next_trials(study, pairs, 5)  # each fit sees only a few random partitions
    assert study.partition == [["x[0]", "x[2]"], ["x[1]", "x[3]"]]


def test_given_groups_stay_and_the_rest_are_uneven():
    space = {"a": Float(0, 1), "w": Float(0, 1, size=2), "x": Float(0, 1, size=5)}
    study = seeded(space, optimizer=AddGPUCB(groups=[["a", "w"]], group_size=2))
    study.optimize(sphere, trials=12)
    assert study.partition[0] == ["a", "w[0]", "w[1]"]
    assert sorted(map(len, study.partition[1:])) == [1, 2, 2]


def test_queries_of_low_variance_shrink_the_bandwidth():
    study = seeded(cube(1), optimizer="gp_ucb")
    study.optimize(sphere, trials=11)
    first = study._engine.snapshot().state.private["scales"][0]
    study.optimize(sphere, trials=18)
    assert study._engine.snapshot().state.private["scales"][0] == pytest.approx(0.9 * first)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [["x[9]"]]}, r"x\[9\]"),
        ({"groups": [["x[0]"], ["x"]]}, "twice"),
        ({"groups": ["x[0]"]}, "lists of names"),
        ({"kernel": "matren"}, "matern"),
        ({"group_size": 0}, "group_size"),
        ({"delta": 1}, "delta"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        seeded(cube(3), optimizer=AddGPUCB(**settings))
