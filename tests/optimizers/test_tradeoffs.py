import numpy as np
import pytest

from helpers import cube
from orchestrator import Choice, Float, Study

TWO = {"a": "minimize", "b": "minimize"}


def bowls(params):
    """The front is the line between the two centres, where √a + √b = 0.6."""
    return {"a": np.mean((params["x"] - 0.2) ** 2), "b": np.mean((params["x"] - 0.8) ** 2)}


def test_it_finds_and_spreads_along_the_front():
    study = Study(cube(10), objectives=TWO)
    study.optimize(bowls, trials=70)
    a, b = np.sqrt([[trial.metrics[name] for trial in study.pareto] for name in "ab"])
    assert len(a) >= 15 and np.median(a + b) < 0.62 and a.min() < 0.12 and b.min() < 0.12


def test_worst_narrows_the_search():
    study = Study(
        cube(6), objectives={"a": {"direction": "minimize", "worst": 0.03}, "b": "minimize"}
    )
    study.optimize(bowls, trials=55)
    assert sum(trial.metrics["a"] < 0.04 for trial in study.trials[-20:]) >= 12


def test_units_and_directions_do_not_matter():
    plain, scaled = (
        Study(cube(4), objectives=TWO),
        Study(cube(4), objectives=TWO | {"b": "maximize"}),
    )
    plain.optimize(bowls, trials=25)
    scaled.optimize(lambda p: (bowls(p)["a"] * 2.0**30, bowls(p)["b"] / -(2.0**20)), trials=25)
    for ours, theirs in zip(plain.trials, scaled.trials, strict=True):
        np.testing.assert_allclose(ours.params["x"], theirs.params["x"])


@pytest.mark.parametrize("limit", ["b <= 0.01", "margin >= 0", "0.005 <= b <= 0.01", "errors <= 0"])
def test_it_finds_a_small_feasible_region_and_the_best_of_its_edge(limit):
    def results(params):
        found = bowls(params)
        return found | {"margin": 0.01 - found["b"], "errors": int(100 * found["b"])}

    study = Study(cube(8), metric="a", outcome_constraints=[limit])
    study.optimize(results, trials=70)
    assert not any(trial.feasible for trial in study.trials[:5])
    assert 0.25 - 1e-9 <= study.best.value < (0.36 if "errors" in limit else 0.27)


def test_under_noise_the_recommended_trial_truly_meets_the_limit(seed):
    rng = np.random.default_rng(seed)

    def results(params):
        load = params["x"].mean()
        return {"tps": load + 0.01 * rng.normal(), "p99": load + 0.04 * rng.normal()}

    study = Study(cube(4), metric="tps", direction="maximize", outcome_constraints=["p99 <= 0.6"])
    study.optimize(results, trials=70)
    assert 0.4 < study.recommended.params["x"].mean() < 0.6


def test_four_objectives_with_limits_failures_conditions_and_pending_trials_resume_exactly():
    space = {
        "x": Float(0, 1, size=4, default=0.4),
        "kind": Choice(["p", "q", "r"], default="p"),
        "extra": Float(0, 1, when={"kind": "q"}),
    }
    goal = {
        "objectives": dict.fromkeys("abcd", "minimize"),
        "outcome_constraints": ["e <= 2 * default", "flat <= 1"],
    }

    def step(study):
        for trial in [study.ask() for _ in range(3)]:
            x, extra = trial.params["x"], trial.params.get("extra", 0.5)
            results = dict(zip("abcd", (x - np.roll(x, 1)) + extra, strict=True))
            study.tell(trial.id, None if x[0] > 0.85 else results | {"e": x.sum(), "flat": 0})

    whole = Study(space, **goal)
    for _ in range(11):
        step(whole)
        step(Study(space, path="s", **goal))
    assert whole.trials == Study.open("s").trials and len(whole.pareto) > 4
    assert len({trial.params_json for trial in whole.trials}) == 33
    assert not any("fallback" in trial.notes for trial in whole.trials)


def test_each_outcome_has_its_own_importance_and_adds_its_groups(seed):
    def results(x):
        x = 2 * x - 1
        return {"value": x[0] ** 2 + x[1], "c": np.sin(3 * (x[2] + x[3]))}

    study = Study(cube(6), outcome_constraints=["c <= 0"])
    for points in np.random.default_rng(seed).random((6, 30, 6)):
        for x in points:
            study.add({"x": x}, results(x))
        trial = study.ask()
        study.tell(trial.id, results(trial.params["x"]))
    assert set(list(study.importance)[:2]) == {"x[0]", "x[1]"}
    assert set(list(study.importance_for("c"))[:2]) == {"x[2]", "x[3]"}
    assert ["x[2]", "x[3]"] in study.partition
