import numpy as np
import pytest
from scipy.optimize import direct, rosen

from helpers import cube
from orchestrator import Study
from orchestrator.acquisition.direct import minimise


def branin(u):
    a, b = 15 * u[0] - 5, 15 * u[1]
    bowl = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def camel(u):
    a, b = 5.5 * u[0] - 3, 3.7 * u[1] - 2
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def wells(u):
    z = 10 * u - 5 + 0.1 * np.arange(len(u))
    return np.sum(z**4 - 16 * z**2 + 5 * z) / 2


CASES = [(branin, 2), (camel, 2), (wells, 4), (lambda u: rosen(4.3 * u - 2), 3)]


def traced(function, seen):
    return lambda point: seen.append(np.array(point)) or function(point)


def batched(function):
    return lambda points: np.array([function(point) for point in points])


@pytest.mark.parametrize(("function", "dim"), CASES)
def test_it_visits_scipys_points_and_finds_its_value(function, dim):
    ours, theirs = [], []
    options = {"maxfun": 1000, "locally_biased": False, "vol_tol": 0, "len_tol": 0}
    reference = direct(traced(function, theirs), [(0, 1)] * dim, **options)
    point, value = minimise(batched(traced(function, ours)), dim, reference.nfev)
    assert len(ours) == reference.nfev
    assert value == function(point) <= reference.fun + 1e-3 * max(abs(reference.fun), 1)
    visited = {tuple(point.round(9)) for point in ours}
    assert all(tuple(point.round(9)) in visited for point in theirs[:40])


def test_the_baseline_asks_for_the_same_points():
    seen = []
    minimise(batched(traced(wells, seen)), 3, 60)
    study = Study(cube(3), optimizer="direct")
    study.optimize(lambda params: wells(params["x"]), trials=60)
    np.testing.assert_allclose([trial.params["x"] for trial in study.trials], seen)


def test_the_baseline_says_when_it_has_to_guess(caplog):
    study = Study(cube(2), optimizer="direct")
    first, second = study.ask(), study.ask()
    assert first.params["x"].tolist() == [0.5, 0.5] != second.params["x"].tolist()
    assert "random" in caplog.text
