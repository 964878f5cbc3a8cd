"""`auto` starts from related studies and from beliefs, and lets go of both if they are wrong."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from helpers import seeded
from orchestrator import Choice, Float, Study
from orchestrator.models.ramps.sketch import sketch
from orchestrator.space.space import Space

NAMES = [f"x{place}" for place in range(8)]
SPACE = {name: Float(0, 1, default=0.9) for name in NAMES}


def loss(params, slope=2):
    return 9 * (params["x0"] - 0.3) ** 2 + 6 * (params["x1"] - 0.2) ** 2 + slope * params["x2"]


def points(count, seed=0):
    rows = np.random.default_rng(seed).random((count, len(NAMES)))
    return [dict(zip(NAMES, row, strict=True)) for row in rows.tolist()]


def filled(study, function, count=50, seed=0):
    for params in points(count, seed):
        study.add(params, function(params))
    return study


@cache
def last_week():
    """The same system, on another scale and in the other direction."""
    return filled(Study(SPACE, direction="maximize"), lambda params: 5_000 - 100 * loss(params))


def test_a_sketch_imitates_a_function_at_new_points():
    domain = Space({"x": Float(0, 1, size=4), "mode": Choice(list("abc"))}).domain
    seen, new = np.split(domain.snap(np.random.default_rng(0).random((1200, domain.dim))), [1000])

    def function(Z):
        return np.sin(5 * Z[:, 0]) + 2 * Z[:, 1] * Z[:, 5] + (Z[:, 2] - 0.4) ** 2

    errors = sketch(seen, function(seen), domain, np.arange(7)).at(new)[:, 0] - function(new)
    assert errors.std() < 0.05 * function(new).std()


def test_it_tries_the_old_winner_after_the_defaults_and_soon_beats_it():
    study = seeded(SPACE, related=last_week())
    study.optimize(loss, 12)
    first, second, *_ = study.trials
    assert first.params == dict.fromkeys(NAMES, 0.9)
    assert second.params == pytest.approx(last_week().best.params)
    assert len(study.trials) == 12 and study.best_observed.value < second.value / 2


def test_the_old_winner_is_one_that_kept_its_limits():
    limited = {"metric": "loss", "outcome_constraints": ["size >= 0.6"]}
    source = Study(SPACE, **limited)
    filled(source, lambda params: {"loss": loss(params), "size": params["x0"]}, 20)
    study = seeded(SPACE, related=source, **limited)
    study.tell(study.ask().id, {"loss": 8, "size": 0.9})
    assert study.ask().params == pytest.approx(source.best_observed.params)


def test_it_names_the_parameter_on_which_a_source_is_wrong():
    study = filled(seeded(SPACE, related=last_week()), lambda params: loss(params, -2), 40, seed=1)
    study.ask()
    (relation,) = study.related
    assert relation.chance > 0.9 and relation.disputed == ["x2"]


def test_a_source_agrees_though_it_cannot_order_the_trials_near_the_best():
    study = filled(seeded(SPACE, related=last_week()), loss, 4, seed=1)
    for place, params in enumerate(points(20, seed=2)):
        near = params | {"x0": 0.3, "x1": 0.2, "x2": 0.001 * place}
        study.add(near, 0.04 - loss(near))
    study.ask()
    assert study.related[0].verdict == "agrees"


def test_it_learns_the_sign_of_a_table_and_distrusts_a_source_that_is_reversed():
    pd.DataFrame([row | {"tps": -loss(row)} for row in points(40)]).to_csv("old.csv", index=False)
    backwards = filled(Study(SPACE), lambda params: -loss(params))
    study = filled(seeded(SPACE, related=["old.csv#tps", backwards]), loss, 20, seed=1)
    study.ask()
    table, wrong = study.related
    assert table.verdict == "agrees" and "higher values" in table.reason
    assert wrong.verdict == "does not agree" and wrong.chance < 0.1


def test_it_keeps_clear_of_where_a_source_crashed():
    def crashing(params):
        return None if params["x3"] < 0.4 else loss(params) + 3 * params["x3"]

    study = seeded(SPACE, related=filled(Study(SPACE), crashing, 80))
    study.optimize(crashing, 8)
    assert sum(trial.status == "failed" for trial in study.trials) <= 2


def test_a_resumed_study_with_a_source_gives_the_same_trials():
    whole = seeded(SPACE, related=last_week())
    whole.optimize(loss, 7)
    seeded(SPACE, related=last_week(), path="s").optimize(loss, 2)
    resumed = Study.open("s")
    resumed.optimize(loss, 7)
    assert resumed.trials == whole.trials


@pytest.mark.parametrize("results", [[1.0], [1.0, 1.0, 1.0], [1.0, None, 2.0]])
def test_a_source_with_next_to_nothing_does_no_harm(results):
    source = Study(SPACE)
    for params, result in zip(points(3), results, strict=False):
        source.add(params, result)
    study = seeded(SPACE, related=source)
    study.optimize(loss, 7)
    assert not any("fallback" in trial.notes for trial in study.trials)
    assert study.importance


def test_a_source_that_varied_none_of_todays_parameters_does_no_harm():
    source = Study({"x0": Float(0.5, 0.5), "other": Float(0, 1)})
    for other in np.linspace(0, 1, 8).tolist():
        source.add({"x0": 0.5, "other": other}, other)
    study = filled(seeded(SPACE, related=source), loss, 6)
    assert "fallback" not in study.ask().notes
    assert study.related[0].correlation == 0


def test_the_first_free_trial_follows_every_belief():
    space = {
        "rate": Float(1e-4, 1, log=True, default=1, likely=(0.02, 0.1)),
        "mode": Choice(list("abcd"), default="a", likely=["c", "d"]),
        "cache": Choice([False, True], default=False, likely=True),
    }
    study = seeded(space)
    assert study.ask().params == {"rate": 1, "mode": "a", "cache": False}
    second = study.ask().params
    assert 0.02 <= second["rate"] <= 0.1 and second["mode"] in "cd" and second["cache"]


def test_results_overrule_a_wrong_belief():
    study = filled(seeded(SPACE | {"x0": Float(0, 1, likely=(0.8, 1))}), loss, 40)
    study.optimize(loss, 46)
    assert study.best_observed.id >= 40 and abs(study.best_observed.params["x0"] - 0.3) < 0.15
