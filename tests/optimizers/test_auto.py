import numpy as np
import pytest

from benchmarks import problems
from helpers import addbo, cube, sphere
from orchestrator import Auto, Choice, Float, Int, Study
from orchestrator.optimizers.auto import surrogate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def tuned(function, dim, trials, **options):
    study = Study(cube(dim), **options)
    study.optimize(lambda params: function(params["x"]), trials=trials)
    assert not any("fallback" in trial.notes for trial in study.trials)
    return study


def axes(partition):
    return sorted([int(name[2:-1]) for name in group] for group in partition)


def test_it_finds_the_groups_and_then_the_optimum():
    problem = problems.blocks([2, 3, 3, 4], seed=0)
    study = tuned(problem.function, 12, 110)
    assert axes(study.partition) == sorted(problem.groups)
    assert study.best.value < 1e-3 and study.additive_share > 0.95


def test_a_separable_function_gets_groups_of_one():
    study = tuned(lambda x: np.sum(np.cosh(4 * (x - np.linspace(0.2, 0.8, 10)))), 10, 100)
    assert axes(study.partition) == [[axis] for axis in range(10)]
    assert study.additive_share > 0.9


def test_a_function_that_is_not_additive_is_reported_as_such():
    signs = np.resize([1, -1], 14)
    study = tuned(lambda x: (signs @ (x - 0.4)) ** 2 + 0.01 * np.sum((x - 0.4) ** 2), 14, 130,
                  optimizer=Auto(group_size=2), path="s")  # fmt: skip
    assert study.additive_share < 0.5
    assert "not additive" in addbo("status", "s").stdout


@pytest.mark.parametrize("optimizer", ["auto", "random"])
def test_parameters_that_do_nothing_are_recognised(optimizer):
    study = tuned(lambda x: 3 * np.sin(4 * x[7]) + np.cos(5 * x[2]), 30, 70, optimizer=optimizer)
    (first, _), (second, _), *idle = study.importance.items()
    assert {first, second} == {"x[7]", "x[2]"}
    assert sum(share for _, share in idle) < 0.02
    assert sum(study.importance.values()) == pytest.approx(1)


def test_given_groups_stay_and_learned_ones_keep_to_the_size():
    study = Study(cube(8), optimizer=Auto(groups=[["x[2]", "x[3]"]], group_size=3))
    for x in np.random.default_rng(0).random((60, 8)):  # 0, 1, 4 and, less so, 5 work together
        study.add({"x": x}, 5 * (x[0] + x[1] - x[4] - 0.5) ** 2 + (x[4] - x[5]) ** 2 + x @ x)
    study.ask()
    assert axes(study.partition) == [[0, 1, 4], [2, 3], [5], [6], [7]]


@pytest.mark.parametrize(
    "shape",
    [
        lambda v: 1e-300 * v,
        lambda v: 1e307 * (v - 1),
        lambda v: 1e9 + v,
        lambda v: np.exp(60 * v),
        lambda v: np.floor(100 * v),
        lambda v: min(v, 0.2),
        lambda v: v if v < 0.3 else 1e30,
    ],
    ids=["tiny", "huge", "offset", "heavy tail", "steps", "plateau", "penalty"],
)
def test_any_units_and_shapes(shape):
    study = tuned(lambda x: shape(sphere({"x": x})), 5, 60)
    assert sphere(study.best.params) < 0.012


def test_one_parameter_and_an_optimum_on_a_bound():
    assert tuned(lambda x: np.sin(9 * x[0]) + (x[0] - 0.9) ** 2 / 9, 1, 25).best.value < -0.98
    assert tuned(lambda x: x @ np.arange(-4, 5), 9, 35).best.value == pytest.approx(-10, abs=0.01)


def test_a_constant_objective_repeats_no_point():
    study = tuned(lambda x: 7, 3, 40)
    assert len({trial.params_json for trial in study.trials}) == 40
    assert (study.importance, study.additive_share) == ({}, None)


def test_nearly_repeated_points_do_no_harm():
    study = Study(cube(2))
    for index in range(30):
        study.add({"x": [0.5 + 1e-15 * (index // 2), 0.5]}, index % 3)
    study.optimize(sphere, trials=40)
    assert not any("fallback" in trial.notes for trial in study.trials)


def test_a_failed_fit_is_logged_and_the_study_goes_on(monkeypatch, caplog):
    study = tuned(lambda x: x.sum(), 3, 12)
    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.gp.fitting.JITTER", -1)
        study.optimize(sphere, trials=13)
    assert "the model failed" in caplog.text and "fallback" in study.trials[12].notes
    study.optimize(sphere, trials=15)
    assert "log_marginal_likelihood" in study.trials[14].notes


def test_it_learns_to_avoid_a_region_that_fails():
    def loss(x):  # it rewards exploring, and half of the cube fails
        return None if x[0] > 0.5 else float(np.sin(9 * x[1:]).sum() + (x[0] - 0.25) ** 2)

    study = tuned(loss, 8, 80)
    assert np.mean([trial.status == "failed" for trial in study.trials[20:]]) < 0.2


def test_it_closes_in_on_an_optimum_at_the_edge_of_failure():
    study = tuned(lambda x: None if x[0] > 0.6 else float(((x - 0.8) ** 2).sum()), 8, 70)
    assert study.best.value == pytest.approx(0.04, abs=0.003)


def test_a_mixed_space():
    space = {f"k{i}": Choice(list("abcd")) for i in range(4)} | {
        "n": Int(1, 1000, log=True),
        "extra": Float(0, 1, when={"k0": "c"}),
    }

    def loss(p):
        wrong = sum(p[f"k{i}"] != "c" for i in range(4))
        return wrong + np.log(p["n"] / 50) ** 2 + (p.get("extra", 0.2) - 0.2) ** 2

    study = Study(space)
    study.optimize(loss, trials=60)
    assert study.best.value < 0.01


def test_under_noise_a_recommendation_stands_beside_the_best():
    noise = np.random.default_rng(0)
    study = tuned(lambda x: sphere({"x": x}) + noise.normal(0, 0.05), 4, 80, path="s")
    assert sphere(study.recommended.params) < 0.02
    assert f"Recommend  trial {study.recommended.id}" in addbo("status", "s").stdout
    assert "partly luck" in addbo("best", "s").stdout


def test_roughness_is_not_taken_for_noise():
    waves = np.random.default_rng(0).normal(0, 25, (20, 12))
    study = tuned(lambda x: np.sin(waves @ x).sum() + sphere({"x": x}), 12, 90)
    assert surrogate.Surrogate(study._ledger.request()).is_rough()
    assert study.best.value < -10  # a random point gives about 1, give or take 3


def test_a_long_study_is_modelled_by_a_subset(monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_POINTS", 30)
    study = tuned(lambda x: sphere({"x": x}), 4, 70)
    assert len(surrogate.Surrogate(study._ledger.request()).X) == 30
    assert study.best.value < 1e-4
