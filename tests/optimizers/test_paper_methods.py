import numpy as np
import pytest

from helpers import cube, sphere
from orchestrator import GPUCB, AddGPUCB, Float, Study


def best_of(optimizer, function=sphere, dim=4, trials=45, **options):
    study = Study(cube(dim), optimizer=optimizer, **options)
    study.optimize(function, trials=trials)
    return study


@pytest.mark.parametrize(
    "optimizer",
    ["gp_ucb", "gp_ei", AddGPUCB(group_size=2), GPUCB(kernel="matern", nu=3.2)],
    ids=str,
)
def test_each_method_beats_random_search(optimizer):
    assert best_of(optimizer).best.value < best_of("random").best.value / 3


def test_the_schedules_differ():
    names = ["practical", "additive_theorem", "finite_theorem"]
    studies = [best_of(AddGPUCB(group_size=2, beta=name), trials=16) for name in names]
    assert len({study.trials[-1].params_json for study in studies}) == 3


def test_maximising_mirrors_minimising():
    up = best_of("gp_ucb", lambda params: -sphere(params), trials=15, direction="maximize")
    down = best_of("gp_ucb", trials=15)
    assert (up.best.params_json, up.best.value) == (down.best.params_json, -down.best.value)


def test_it_learns_the_partition_and_keeps_it():
    def pairs(params):
        a, b, c, d = params["x"]
        return np.sin(5 * a * c) + np.cos(4 * (b - d))

    study = best_of(AddGPUCB(group_size=2, initial=50, cycle=2), pairs, trials=62)
    assert study.partition == [["x[0]", "x[2]"], ["x[1]", "x[3]"]]


def test_given_groups_stay_and_the_rest_are_uneven():
    space = {"a": Float(0, 1), "w": Float(0, 1, size=2), "x": Float(0, 1, size=5)}
    study = Study(space, optimizer=AddGPUCB(groups=[["a", "w"]], group_size=2))
    study.optimize(sphere, trials=12)
    assert study.partition[0] == ["a", "w[0]", "w[1]"]
    assert sorted(map(len, study.partition[1:])) == [1, 2, 2]


def test_queries_of_low_variance_shrink_the_bandwidth():
    study = best_of("gp_ucb", dim=1, trials=11)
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
        Study(cube(3), optimizer=AddGPUCB(**settings))
