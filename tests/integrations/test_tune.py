import math
import pickle
from pathlib import Path
from unittest import mock

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater, sample

from helpers import ROOT
from orchestrator.errors import UserError
from orchestrator.integrations.tune import AddboSearch
from orchestrator.integrations.tune.records import as_trials
from orchestrator.optimizers import Auto

SPACE = {
    "rate": tune.loguniform(1e-4, 1),
    "model": {"depth": tune.randint(1, 4), "sizes": [tune.qrandint(5, 30, 10), 7], "name": "net"},
    "kind": tune.choice(["a", "b"]),
    "drop": tune.quniform(0.1, 0.5, 0.1),
}


def test_beliefs_reach_the_optimiser_and_bad_ones_are_refused():
    def searcher(likely):
        search = AddboSearch(likely=likely)
        search.set_search_properties("loss", "min", SPACE)
        return search

    search = pickle.loads(pickle.dumps(searcher({"model/depth": (1, 2), "kind": "b"})))
    with mock.patch.object(Auto, "suggest", autospec=True, side_effect=Auto.suggest) as asked:
        search.suggest("first")
        search.suggest("second")
    assert asked.call_args.args[1].space.beliefs == {"model/depth": [1, 2], "kind": [1]}
    with pytest.raises(UserError, match="'kind': bad `likely`: 'c' is not one of"):
        searcher({"kind": ["a", "c"]})
    with pytest.raises(UserError, match="unknown name in `likely` 'rat'"):
        searcher({"rat": 0.1})


def test_a_real_tuner_with_concurrent_trials_and_asha(local_ray, tmp_path):
    def train(config):
        for step in range(1, 9):
            tune.report({"loss": config["rate"] + 1 / step})

    first = {"rate": 1e-4, "model": {"depth": 2}, "kind": "b"}
    search = AddboSearch(points_to_evaluate=[first])
    settings = tune.TuneConfig(
        "min",
        "loss",
        search,
        ASHAScheduler(max_t=8),
        num_samples=7,
        max_concurrent_trials=2,
        reuse_actors=True,
    )
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(train, param_space=SPACE, tune_config=settings, run_config=run).fit()
    assert len(results) == 7 and not results.errors
    best = results.get_best_result().config
    assert (best["rate"], best["kind"], best["model"]["depth"]) == (1e-4, "b", 2)
    steps = {result.metrics["trial_id"]: result.metrics["training_iteration"] for result in results}
    assert min(steps.values()) < 8
    assert {name: search._trials[i].last_step for name, i in search._ids.items()} == steps


def test_it_keeps_to_tunes_ranges_and_goes_on_alike_after_a_restore(seed):
    search, restored = AddboSearch(SPACE, "loss", "max", seed=seed), AddboSearch()
    for index in range(25):
        config = search.suggest(str(index))
        assert config["model"]["depth"] < 4 and config["model"]["sizes"] in (
            [10, 7],
            [20, 7],
            [30, 7],
        )
        assert config["drop"] in (0.1, 0.2, 0.3, 0.4, 0.5)
        search.on_trial_complete(str(index), {"loss": config["drop"] + config["rate"]}, index == 3)
    search.save("saved")
    restored.restore("saved")
    assert restored.suggest("next") == search.suggest("next")
    assert max(trial.metrics.get("loss", 0) for trial in search._trials) > 1.35


def test_a_grid_is_refused_by_name():
    with pytest.raises(ValueError, match="a/b: AddboSearch takes no grid_search"):
        AddboSearch().set_search_properties("loss", "min", {"a": {"b": tune.grid_search([1])}})


def test_points_to_evaluate_may_hold_constants_and_objects_but_no_misspelt_name():
    space = SPACE | {"f": tune.choice([abs, {"a": [1]}])}
    points = [{"f": {"a": [1]}, "model": {"name": "net"}, "model/depth": 3}, {"rates": 0.1}]
    search = AddboSearch(space, "loss", "min", points, seed=None)
    first = search.suggest("0")
    assert (first["f"], first["model"]["depth"]) == ({"a": [1]}, 3)
    with pytest.raises(ValueError, match="Did you mean 'rate'"):
        search.suggest("1")


LINE = {"x": tune.uniform(0, 1)}


def statuses(search):
    return [trial.status for trial in as_trials(search._trials)]


def report(search, trial_id, *results, config=None):
    """As Tune does for a function that reports these and returns."""
    for iteration, result in enumerate(results, 1):
        result = result | {"training_iteration": iteration, "config": config}
        search.on_trial_result(trial_id, result)
    search.on_trial_complete(trial_id, result | {"done": True})


def test_a_real_tuner_learns_from_the_trials_that_a_restore_restarts(local_ray, tmp_path):
    def train(config):
        if not (tmp_path / "mended").exists() and config["x"] == 0.25:
            raise RuntimeError
        tune.report({"loss": config["x"]})

    space = LINE | {"net": {"f": tune.choice(["a", {"b": 1}]), "sizes": [tune.randint(1, 9), 7]}}
    search = AddboSearch(points_to_evaluate=[{"x": 0.25}, {"x": 0.5}])
    settings = tune.TuneConfig("min", "loss", search, num_samples=2, max_concurrent_trials=2)
    run = tune.RunConfig("e", str(tmp_path), verbose=0)
    assert tune.Tuner(train, param_space=space, tune_config=settings, run_config=run).fit().errors
    (tmp_path / "mended").touch()
    again = tune.Tuner.restore(str(tmp_path / "e"), train, restart_errored=True, param_space=space)
    assert not again.fit().errors
    search.restore_from_dir(tmp_path / "e")
    assert statuses(search) == ["done", "done"]
    assert [trial.metrics["loss"] for trial in search._trials] == [0.25, 0.5]


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("trial_id", ["1", "restarted"])
def test_a_rerun_replaces_its_failure(limited, trial_id):
    search = AddboSearch(SPACE, "loss", "min")
    host = ConcurrencyLimiter(search, 3) if limited else search
    configs = [host.suggest(name) for name in "012"]
    for name in "012":
        host.on_trial_result(name, {"loss": 9, "training_iteration": 5})
        host.on_trial_complete(name, error=True)
    report(host, trial_id, {"loss": 2}, {"loss": 1}, config=configs[1])
    host.on_trial_complete("restarted, and failed again", error=True)
    assert [record.status for record in search._trials] == ["failed", "done", "failed"]
    assert search._trials[1].curves == {"loss": {1: 2, 2: 1}}


def test_a_trial_ends_with_the_latest_value_that_it_reported():
    search = AddboSearch(LINE, "loss", "min")
    for name in "0123":
        search.suggest(name)
    report(search, "0", {"loss": 2}, {"loss": 1}, {"saved": True})
    report(search, "1", {"loss": 2}, {"loss": math.nan}, {"saved": True})
    report(search, "2", {"saved": True})
    search.on_trial_result("3", {"loss": 3, "training_iteration": 1})
    search.on_trial_complete("3")  # as when it is stopped while paused
    assert statuses(search) == ["done", "failed", "failed", "stopped"]
    assert search._trials[0].metrics == {"loss": 1}


def test_objectives_may_come_in_separate_reports_and_obs_is_none():
    search = AddboSearch(LINE, ["a", "b", "c"], ["min", "max", "obs"])
    search.suggest("0")
    report(search, "0", {"a": 1}, {"b": 2})
    assert statuses(search) == ["done"] and search._trials[0].metrics == {"a": 1, "b": 2}


@pytest.mark.parametrize("early", [False, True])
def test_evaluated_points_teach_even_before_the_space_is_known(seed, early):
    search = AddboSearch(seed=seed) if early else AddboSearch(LINE, "loss", "min", seed=seed)
    for x in range(-1, 30):
        search.add_evaluated_point({"x": x / 29, "epochs": 3}, (x / 29 - 0.3) ** 2)
    search.add_evaluated_point({"x": 0.99}, None, error=True)
    search.add_evaluated_point({"x": 0.98}, None, pruned=True, intermediate_values=[3.0])
    search.set_search_properties("loss", "min", LINE if early else {"epochs": 3})
    assert search.suggest("0")["x"] == pytest.approx(0.3, abs=0.3)
    assert search._state.private  # the model chose it, and not the start-up design
    assert statuses(search)[-4:] == ["done", "failed", "stopped", "pending"]


def test_a_repeater_gives_the_mean():
    search = AddboSearch(LINE, "loss", "min")
    repeater = Repeater(search, 2)
    for name in "01":
        repeater.suggest(name)
        report(repeater, name, {"loss": int(name)})
    assert statuses(search) == ["done"] and search._trials[0].metrics == {"loss": 0.5}


def test_the_constants_of_its_space_reach_the_trial():
    search = AddboSearch(LINE | {"epochs": 5, "data": "ours"}, "loss", "min")
    assert search.set_search_properties(None, None, {"data": "param_space's"})
    assert search.suggest("0") == {"x": 0.5, "epochs": 5}


def custom_range():
    domain = sample.Float(0, 1)
    domain.set_sampler(sample.BaseSampler())
    return domain


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        ({"mode": "max"}, LINE, "mode is 'max' in AddboSearch, but 'min'"),
        ({"metric": ["a", "b"]}, LINE, "each metric needs one mode"),
        ({"seed": -1}, LINE, "seed"),
        ({"points_to_evaluate": {"x": 0.1}}, LINE, "list of dicts"),
        ({"points_to_evaluate": [{"x": 2}]}, LINE, "'x'.*outside"),
        ({"points_to_evaluate": [{"n": 2}]}, LINE | {"n": 1}, "n is 2, but the space fixes it"),
        ({}, {"x": custom_range()}, "x: .* BaseSampler"),
        ({}, {"x": tune.choice([LINE])}, "x: .* choice among spaces"),
        ({}, {"x": tune.sample_from(lambda: 1)}, "x: .* sample_from"),
        ({}, {"x": 1}, "needs a range or a choice"),
    ],
)
def test_what_it_cannot_do_is_refused_before_any_trial(arguments, config, message):
    with pytest.raises(UserError, match=message):
        AddboSearch(**arguments).set_search_properties("loss", "min", config)


def test_what_the_first_release_saved_is_restored():
    """Tune pickles the searcher before it runs, and has it save itself as it goes."""
    data = Path(ROOT, "tests/integrations/data")
    search = pickle.loads((data / "tune-0.1.0-unused.pkl").read_bytes())
    search.set_search_properties("loss", "min", LINE)
    assert search.suggest("0") == {"x": 0.9}
    search.restore(data / "tune-0.1.0-saved.pkl")
    assert statuses(search) == ["done"] * 28 + ["stopped", "failed", "pending"]
    report(search, "30", {"loss": 1}, {"loss": 0.001})
    assert statuses(search)[-1] == "done"
    assert 0 <= search.suggest("31")["x"] <= 1 and search._state.private
