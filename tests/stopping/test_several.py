"""Early stopping with several objectives."""

import math
import sys

import pytest

from helpers import ALONE, addbo, cube, seeded, trials_in, write_study
from orchestrator import EarlyStopping, Study

GOAL = {"size": "minimize", "score": "maximize"}


def study_of(**options):
    options.setdefault("objectives", GOAL)
    return seeded(cube(2), optimizer="random", early_stopping=EarlyStopping(12), **options)


def feed(study, x, flaw=0.0, reports_size=lambda step: True):
    """A larger model scores better."""
    study.enqueue({"x": [x, flaw]})
    trial = study.ask()
    for step in range(1, 13):
        result = {"size": 10 ** (1 + 2 * x), "score": x - flaw - 1 / step}
        if trial.report(result if reports_size(step) else {"score": result["score"]}, step):
            break
    study.tell(trial.id, result)
    return study.trials[trial.id]


@pytest.mark.parametrize(
    "reports_size",
    [lambda step: True, lambda step: step == 1, lambda step: False],
    ids=["always", "once", "never"],
)
def test_only_a_trial_that_cannot_reach_the_front_is_stopped(reports_size):
    study = study_of()
    for x in (0.5, 0.2, 0.9, 0.35, 0.7, 0.6):
        assert feed(study, x, 0, reports_size).status == "done"
    poor = feed(study, 0.8, 0.7, reports_size)
    assert poor.status == "stopped" and max(poor.curves["score"]) <= 6
    smallest = feed(study, 0.05, 0.7, reports_size)  # its score is worse still
    assert smallest in study.pareto and poor not in study.pareto

    request = study._engine.snapshot().request()
    size, loss = request.scores.losses[poor.id]
    assert size == pytest.approx(10**2.6, rel=0.01) and loss == pytest.approx(-0.02, abs=0.15)
    assert not request.failed.any()


def test_a_trial_beyond_the_worst_of_interest_is_stopped():
    study = study_of(objectives=GOAL | {"size": {"worst": 200}})
    assert [feed(study, x).status for x in (0.5, 0.9, 0.6)] == ["done", "stopped", "done"]


def test_reports_take_names_a_tuple_or_the_first_objective():
    study = study_of(path="s")
    trial = study.ask()
    assert not trial.report((5, 0.1))
    assert not trial.report({"score": 0.2, "size": None, "other": "text"})
    assert not trial.report(5)
    assert addbo("step", "s", trial.id, 3, '{"score": 0.3}').stdout == "continue\n"
    for report, message in [({"loss": 1}, "none of 'size', 'score'"), ((1, 2, 3), "3 entries")]:
        with pytest.raises(ValueError, match=message):
            trial.report(report)
    stored = Study.open("s").trials[0]
    assert stored.curves == {"size": {1: 5, 3: 5}, "score": {1: 0.1, 2: 0.2, 3: 0.3}}
    assert stored.curve == stored.curves["size"]
    assert trial.report({"score": math.nan}, 2)
    assert study.trials[0].curves["size"] == {1: 5}
    assert [axes.get_ylabel() for axes in study.figure("curves").axes] == ["size", "score"]


@pytest.mark.parametrize(("score", "status"), [(0.4, "failed"), (0.45, "done")])
def test_a_constant_objective_does_not_show_that_a_trial_gave_up(score, status):
    def train(params, trial):
        for step in range(1, 5):
            trial.report({"size": 5, "score": step / 10}, step)
        return {"size": 5, "score": score}

    study = study_of()
    trial = study.ask()
    study.tell(trial.id, train(trial.params, trial))
    assert study.trials[0].status == status


def test_a_command_prints_named_steps():
    script = """
import json, sys, time
trial_id = int(sys.argv[1])
for step in range(1, 13):
    if trial_id == 2 and step == 12:
        time.sleep(20)
    print(json.dumps({"step": step, "size": 5 + trial_id, "score": -9 * trial_id - 1 / step}))
"""
    task = {"function": None, "command": [sys.executable, "model.py", "{trial_id}"]}
    write_study(script, task=task | {"objectives": GOAL}, early_stopping={"max_step": 12})
    done = addbo("run", "study.yaml", *ALONE, "optimizer=random", "budget.trials=3", "out=s")
    first, _, last = trials_in("s")
    assert first.metrics == pytest.approx({"size": 5, "score": -1 / 12})
    assert last.status == "stopped" and set(last.curves["size"].values()) == {7}
    assert "may not work" not in done.stderr
