"""Settings are not blamed for failures that any setting would have had."""

import pytest

from helpers import ALONE, addbo, trials_in, write_study
from orchestrator import Float, Int, Study
from orchestrator.execution.loop import outages

SPACE = {"n": Int(0, 19)}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.001)


def down_for(calls):
    made = []

    def objective(params):
        made.append(params)
        if len(made) in calls:
            raise ConnectionError("the server is down")
        return params["n"]

    return objective


@pytest.mark.parametrize("parallel", [1, 3])
def test_an_outage_costs_no_setting_and_no_budget(parallel):
    study = Study(SPACE, optimizer="random", path="s")
    study.optimize(down_for(range(5, 20)), 20, parallel=parallel)
    assert sorted(trial.value for trial in study.trials) == list(range(20))
    assert sorted(trial.iteration for trial in study.trials) == list(range(20))


def test_an_outage_at_the_end_of_the_budget_is_noticed():
    study = Study(SPACE, optimizer="random")
    study.optimize(down_for(range(9, 13)), 10)
    assert [trial.status for trial in study.trials] == ["done"] * 10


def test_a_lasting_outage_stops_the_run_and_blames_nothing(monkeypatch):
    monkeypatch.setattr(outages, "_LEAST_WAIT", 0.05)
    study = Study(SPACE, optimizer="random", path="s")
    down = set(range(3, 10_000))
    objective = down_for(down)
    with pytest.raises(ValueError, match=r"the system is down.*ConnectionError"):
        study.optimize(objective, 20)
    assert not trials_in("s", "failed")
    down.clear()
    study.optimize(objective, 20)
    assert len(trials_in("s", "done")) == 20


def test_bad_settings_are_still_blamed_and_probed_seldom():
    calls = []

    def objective(params):
        calls.append(params)
        return params["x"] if params["x"] < 0.2 else None

    study = Study({"x": Float(0, 1, default=0.1)}, optimizer="random")
    study.optimize(objective, 60)
    assert all((t.status == "failed") == (t.params["x"] >= 0.2) for t in study.trials)
    assert len(study.trials) == 60 < len(calls) <= 68


def test_a_config_sits_out_an_outage():
    code = (
        "calls = []\n"
        "def loss(p):\n"
        "    calls.append(p)\n"
        "    return {'skipped': 1} if 2 < len(calls) < 7 else {'loss': p['n']}\n"
    )
    write_study(code, space={"n": {"int": [0, 19]}})
    said = addbo("run", "study.yaml", *ALONE, "optimizer=random", "out=s").stderr
    assert "the system is back" in said and len(trials_in("s", "done")) == 20


def test_a_setting_that_brings_the_system_down_is_blamed():
    calls_until_up = [0]

    def objective(params):
        if params["n"] == 7:
            calls_until_up[0] = 6
        calls_until_up[0] -= 1
        return None if calls_until_up[0] >= 0 else params["n"]

    study = Study(SPACE, optimizer="random")
    for n in (1, 7):
        study.enqueue({"n": n})
    study.optimize(objective, 20)
    assert [trial.params for trial in study.trials if trial.status != "done"] == [{"n": 7}]


def test_an_outage_from_the_start_closes_no_setting():
    study = Study(SPACE, optimizer="random")
    study.optimize(down_for(range(1, 9)), 100)
    assert {trial.value for trial in study.trials} == {None, *range(20)}
