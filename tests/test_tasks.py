import sys

import numpy as np
import pytest
from scipy.optimize import differential_evolution, minimize

from orchestrator.tasks.cheetah import cheetah
from orchestrator.tasks.faces import faces
from orchestrator.tasks.lasso import lasso
from orchestrator.tasks.rover import rover
from orchestrator.tasks.synthetic import hartmann, styblinski, trimodal, valleys

TASKS = [trimodal(7, 3), trimodal(2, 1), trimodal(6, 6), styblinski(3), hartmann(8), valleys(7, 3)]


def loss_of(task):
    sign = 1 if task.direction == "minimize" else -1
    return lambda x: sign * (task.objective.target({"x": x}) - task.optimum)


@pytest.mark.parametrize("task", TASKS)
def test_the_optimum_is_reached_and_never_passed(task):
    loss, parameter = loss_of(task), task.space["x"]
    bounds = [(parameter.low, parameter.high)] * parameter.size
    assert loss(task.solution["x"]) == pytest.approx(0, abs=1e-9)
    assert minimize(loss, task.solution["x"], bounds=bounds).fun > -1e-9
    assert differential_evolution(loss, bounds, rng=0, maxiter=30).fun > -1e-9


def test_the_optima_are_the_published_ones():
    assert hartmann(12).optimum == pytest.approx(2 * -3.32237, abs=1e-5)
    assert styblinski(10).optimum == pytest.approx(-391.6617, abs=1e-3)


def test_the_true_groups_do_not_interact():
    task = trimodal(14, 4, instance=2)
    groups = [[int(name[2:-1]) for name in group] for group in task.groups]
    assert sorted(np.concatenate(groups)) == list(range(14)) != np.concatenate(groups).tolist()
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 14))
    loss, own = loss_of(task), np.isin(range(14), groups[0])
    swapped = loss(np.where(own, a, b)) + loss(np.where(own, b, a))
    assert swapped == pytest.approx(loss(a) + loss(b))


def test_noise_comes_with_the_exact_value():
    noisy, exact = styblinski(3, noise=2).objective.target, styblinski(3).objective.target
    points = [{"x": x} for x in np.random.default_rng(0).random((400, 3))]
    assert all(noisy(point)["noise_free"] == exact(point) for point in points)
    assert np.std([noisy(p)["value"] - exact(p) for p in points]) == pytest.approx(2, rel=0.15)


def test_the_lasso_predicts_the_mean_under_heavy_penalties():
    error = lasso().objective.target
    assert error({"penalty": np.ones(65)}) == pytest.approx(1, abs=0.1)
    assert error({"penalty": np.full(65, 0.03)}) < 0.55


def test_the_detector_trades_misses_for_false_alarms():
    accuracy = faces().objective.target
    strict, usual, loose = (accuracy({"factor": np.full(22, f)}) for f in (1.2, 1, 0.98))
    assert strict == 0.5 < usual < loose


def test_the_rover_pays_for_length_and_for_rocks(monkeypatch):
    cost, straight = rover().objective.target, {"dx": np.zeros(30), "dy": np.zeros(30)}
    assert cost(straight) > 5
    monkeypatch.setattr("orchestrator.tasks.rover._ROCK_COST", 0)
    assert cost(straight) == pytest.approx(0.9 * np.sqrt(2))


def test_the_cheetah_repeats_itself_and_stands_still_without_a_policy():
    reward, policy = cheetah().objective.target, {"weight": np.sin(np.arange(102))}
    assert reward(policy) == reward(policy)
    assert abs(reward({"weight": np.zeros(102)})) < 2 < abs(reward(policy))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(ValueError, match=r"pip install '\.\[cheetah\]'"):
        cheetah()
