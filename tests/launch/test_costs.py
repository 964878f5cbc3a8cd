"""A budget of cost or of time, and what the optimiser is told of it."""

import json
from pathlib import Path

import numpy as np
import pytest

from helpers import ALONE, addbo
from orchestrator import Float, Study
from orchestrator.analysis.progress import Progress

SPACE = {"x": Float(0, 1, default=0.5)}


class Listener:
    """An optimiser that keeps its last request where a test can see it."""

    request = None

    def suggest(self, request):
        Listener.request = request
        return request.rng().random(1)


def costly(**options):
    return Study(SPACE, optimizer=Listener(), metric="loss", cost="seconds", **options)


def spending(study):
    study.ask()
    return Listener.request.spending


def test_the_optimiser_is_told_each_cost_and_what_is_left():
    study = costly(cost_budget=100)
    study.add({"x": 0.1}, {"loss": 1, "seconds": 20})  # which was paid for elsewhere
    for result in [{"loss": 1, "seconds": 10}, {"loss": None, "seconds": 30}, None]:
        study.tell(study.ask().id, result)
    told = spending(study)
    np.testing.assert_equal(told.costs, [20, 10, 30, np.nan])
    assert told.is_whole.tolist() == [True, True, False, False]
    assert (told.room, told.share_left) == (60, 0.6)
    assert spending(study).room == 40  # a pending trial is expected to cost the usual


def test_ask_goes_on_past_the_budget():
    study = costly(cost_budget=5)
    study.tell(study.ask().id, {"loss": 1, "seconds": 10})
    assert spending(study) is None
    assert len(study.trials) == 2


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"loss": 1, "second": 2}, "no entry 'seconds'.* Did you mean 'second'"),
        (1, "no entry 'seconds'"),
        ({"loss": 1, "seconds": -2}, "must not be negative"),
        ({"loss": 1, "seconds": "long"}, "not a finite number: 'long'"),
    ],
)
def test_a_result_with_a_bad_cost_can_be_told_again(result, message):
    study = costly()
    trial = study.ask()
    with pytest.raises(ValueError, match=message):
        study.tell(trial.id, result)
    study.tell(trial.id, {"loss": 1, "seconds": 0})
    assert study.best.id == trial.id


def test_an_added_result_may_lack_a_cost_but_not_have_a_bad_one():
    study = costly()
    study.add({"x": 0.1}, {"loss": 1})
    with pytest.raises(ValueError, match="must not be negative"):
        study.add({"x": 0.2}, {"loss": 1, "seconds": -1})
    assert len(study.trials) == 1


def test_a_run_ends_when_the_cost_is_spent_and_goes_on_with_more(tmp_path):
    def objective(params):
        return {"loss": params["x"], "seconds": 5}

    options = {"optimizer": "random", "metric": "loss", "path": tmp_path}
    study = Study(SPACE, cost="seconds", cost_budget=25, **options)
    study.optimize(objective, repeats=2)
    assert len(study.trials) == 3
    Study(SPACE, cost_budget=40, **options).optimize(objective)
    assert len(study.trials) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost_budget": 5}, "cost_budget needs `cost`"),
        ({"cost": "seconds", "cost_budget": 0}, "cost_budget must be above 0"),
        ({"cost": 3600}, "cost must be text"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Study(SPACE, **options)


def test_durations_steer_only_a_budget_of_time():
    study = Study(SPACE, optimizer=Listener())
    study.optimize(lambda params: params["x"], trials=2, time_budget="1h")
    assert Listener.request.spending is None
    assert not study._engine.snapshot().costs.may_steer

    study.optimize(lambda params: params["x"], time_budget="1h", callbacks=[lambda *_: True])
    told = Listener.request.spending
    assert len(told.costs) == 2
    assert (told.costs > 0).all()
    assert 0 < told.share_left < 1
    assert study._engine.snapshot().costs.may_steer


def test_a_run_whose_results_have_no_cost_ends_and_keeps_them(caplog):
    study = costly(cost_budget=10)
    with pytest.raises(ValueError, match="the last 3 results have no valid 'seconds'"):
        study.optimize(lambda params: {"loss": params["x"], "seconds": -1})
    assert [trial.status for trial in study.trials] == ["done"] * 3
    assert "trial 0 counts as free, since the cost 'seconds' must not be negative" in caplog.text


def test_progress_is_shown_against_cost():
    study = costly()
    for loss, seconds in [(3, 10), (None, 5), (1, 20)]:
        study.tell(study.ask().id, {"loss": loss, "seconds": seconds})
    rows = Progress(study._engine.snapshot()).rows
    assert [(row["cost"], row["total_cost"]) for row in rows] == [(10, 10), (5, 15), (20, 35)]
    assert study.spent == 35
    best = study.figure("cost").axes[0].lines[-1]
    assert best.get_xydata().tolist() == [[10, 3], [15, 3], [35, 1]]


def test_a_config_has_a_cost_for_runs_and_for_ask_and_tell():
    Path("model.py").write_text("def loss(p):\n    return {'loss': p['x'], 'euros': 4}\n")
    Path("study.yaml").write_text(
        "task: {function: 'model.py:loss', metric: loss, space: {x: {float: [0, 1]}}}\n"
        "budget: {cost: 10}\noptimizer: random\nout: s\n"
    )
    assert "budget.cost needs task.cost" in addbo("run", "study.yaml", *ALONE, ok=False).stderr
    ran = addbo("run", "study.yaml", "task.cost=euros", *ALONE)
    assert "10/10 euros" in ran.stderr
    assert "the budget of cost is spent" in ran.stdout
    assert "20 of 20 euros" in addbo("resume", "s", "budget.cost=20").stdout

    asked = addbo("ask", "s")
    assert "the budget of cost is spent" in asked.stderr
    trial_id = json.loads(asked.stdout)["id"]
    assert "21 of 20 euros" in addbo("tell", "s", trial_id, '{"loss": null, "euros": 1}').stderr
