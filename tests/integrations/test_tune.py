import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from orchestrator.integrations.tune import AddboSearch

SPACE = {
    "rate": tune.loguniform(1e-4, 1),
    "model": {"depth": tune.randint(1, 4), "sizes": [tune.qrandint(5, 30, 10), 7], "name": "net"},
    "kind": tune.choice(["a", "b"]),
    "drop": tune.quniform(0.1, 0.5, 0.1),
}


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
    assert {name: max(search._trials[i].curve) for name, i in search._ids.items()} == steps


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
