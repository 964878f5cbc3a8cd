"""Every way out names one trial, and never one that should not be shipped."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers import ALONE, addbo, runs_in, write_study
from orchestrator import Float, Int, Study
from orchestrator.optimizers import Suggestion
from reports import report_text

NOISY = """
import numpy as np
rng = np.random.default_rng(0)
def loss(p):
    return float(((p['x'] - 0.3) ** 2).sum() + rng.normal(0, 0.2))
"""
DIAL = {"n": Int(0, 9, default=5)}


def test_under_noise_every_way_out_names_one_trial(mlflow_db, seed):
    write_study(NOISY, space={"x": {"float": [0, 1], "size": 2}})
    addbo("run", "study.yaml", "ray=none", "budget.trials=40", f"seed={seed}", "out=s")
    study = Study.open("s")
    best, named = study.best, json.loads(addbo("best", "s", "--json").stdout)
    assert (named["id"], named["value"]) == (best.id, best.value) and named["reason"]
    assert f"(trial {best.id})" in addbo("status", "s").stdout
    assert re.search(r"<th>Trial (\d+)", report_text("s"))[1] == str(best.id)
    (run,) = runs_in(mlflow_db)
    assert run.data.metrics["best_value"] == best.value
    assert f"trial {best.id} gave" in run.data.tags["mlflow.note.content"]
    lowest = json.loads(addbo("best", "s", "--observed", "--json").stdout)["value"]
    assert lowest == study.best_observed.value == min(trial.value for trial in study.trials)


def test_a_lucky_pass_of_a_noisy_limit_is_not_the_answer(seed):
    rng = np.random.default_rng(seed)
    study = Study({"x": Float(0, 1)}, metric="loss", outcome_constraints=["p99 <= 0.5"])
    for x in [0.1, *np.linspace(0, 1, 61)]:
        study.add({"x": x}, {"loss": -x, "p99": x + rng.normal(0, 0.08)})
    study.add({"x": 0.1}, {"loss": -0.1, "p99": 0.12})
    study.add({"x": 0.701}, {"loss": -0.701, "p99": 0.49})
    assert study.best_observed.params["x"] > 0.7 and study.best.params["x"] < 0.5
    assert study.answer.chance >= 0.9


def test_a_rough_objective_without_noise_keeps_its_lowest_result():
    study = Study({"x": Float(0, 1, size=2)})
    study.optimize(lambda p: float(p["x"].sum() + np.sin(1e5 * p["x"][0])), 40)
    assert study.best == study.best_observed


def test_the_answer_lies_in_todays_space():
    study = Study({"n": Int(1, 100)})
    for n in (4, 60, 70):
        study.add({"n": n}, n)
    study.change_space({"n": Int(50, 100)})
    assert study.best.params == {"n": 60} and "outside" in study.answer.notes[0]
    study.change_space({"n": Int(80, 100)})
    assert study.best is None and "today's space" in study.answer.reason


def searched(**options):
    """0 looks best, then 1."""
    study = Study(DIAL, metric="loss", path="s", **options)
    for n in (5, 0, 1):
        study.add({"n": n}, {"loss": n, "p99": 1})
    return study


def crashing(times):
    calls = []

    def objective(params):
        calls.append(params["n"])
        has_crashed = params["n"] == 0 and calls.count(0) <= times
        return None if has_crashed else {"loss": params["n"], "p99": 1}

    return objective


@pytest.mark.parametrize(
    ("objective", "why"),
    [
        (lambda p: {"loss": p["n"] or 9, "p99": 1}, "worse than the defaults"),
        (crashing(99), "failed in 10 of 10"),
        (crashing(8), "failed in 8 of 10"),
        (lambda p: {"loss": p["n"], "p99": 1 if p["n"] else 3}, "limits in 0 of 10"),
    ],
)
def test_confirm_refutes_a_winner_and_goes_on(objective, why):
    study = searched(outcome_constraints=["p99 <= 2"])
    result = study.confirm(objective)
    assert result.confirmed and result.params == study.best.params == {"n": 1}
    assert why in addbo("status", "s").stdout
    study.add({"n": 7}, {"loss": 7, "p99": 1})
    assert study.best.params == {"n": 1}


def test_with_every_candidate_refuted_the_defaults_are_the_answer():
    study = Study(DIAL)
    study.add({"n": 0}, 0)
    result = study.confirm(lambda params: abs(params["n"] - 5) + 1, repeats=3)
    assert result.refuted and (study.best.params, study.best.value) == ({"n": 5}, 1)


def test_a_winner_may_be_worse_than_defaults_that_break_a_limit():
    study = Study(DIAL, metric="loss", outcome_constraints=["p99 <= 2"])
    study.add({"n": 8}, {"loss": 8, "p99": 1})
    result = study.confirm(lambda p: {"loss": p["n"], "p99": 9 - p["n"]}, repeats=3)
    assert not result.refuted and study.best.params == {"n": 8}


def test_confirm_says_when_the_defaults_have_drifted():
    result = searched().confirm(lambda params: {"loss": params["n"] + 100}, repeats=3)
    assert result.drifted_from == 5 and "gave 5 before" in str(result)


class Chatty:
    def suggest(self, request):
        notes = {"stopped_at": 3, "check": "mine", "best_value": -1, "queued": "yes"}
        return Suggestion(request.rng().random(1), notes=notes)


def test_an_optimisers_notes_are_only_notes():
    study = Study({"x": Float(0, 1)}, optimizer=Chatty())
    study.optimize(lambda params: params["x"], 4)
    assert study.best.value == min(trial.params["x"] for trial in study.trials)
    assert study.trials[0].notes["stopped_at"] == 3


def test_a_trial_that_gave_up_does_not_win_by_hand():
    study = Study({"x": Float(0, 1)}, early_stopping={"max_step": 10})
    trial = study.ask()
    trial.report(0.1, 1), trial.report(0.01, 2)
    study.tell(trial.id, 0.01)
    assert study.best is None and "gave up" in study.trials[0].error


def test_files_that_addbo_did_not_write_are_never_replaced():
    Path("db.conf").write_text(template := "n={n}\n")
    task = {
        "command": ["sh", "-c", "cut -d= -f2 {trial_dir}/db.conf"],
        "files": {"db.conf": "db.conf"},
        "space": {"n": {"int": [1, 3]}},
    }
    Path("study.yaml").write_text(yaml.safe_dump({"task": task}))
    addbo("run", "study.yaml", *ALONE, "out=s")
    assert "did not write" in addbo("best", "s", "--files", ".", ok=False).stderr
    assert Path("db.conf").read_text() == template

    addbo("best", "s", "--files", "out")
    addbo("best", "s", "--trial", "0", "--files", "out")  # its own file may be replaced
    Path("out/db.conf").write_text("n=1 # checked by me\n")
    assert "did not write" in addbo("best", "s", "--files", "out", ok=False).stderr

    Path("s/report.html").write_text("<title>mine</title>")
    assert "did not write" in addbo("report", "s", ok=False).stderr
    assert Path("s/report.html").read_text() == "<title>mine</title>"


def test_a_fluke_counts_with_its_reruns():
    study = Study(DIAL)
    for n, value in ((5, 5), (4, -9), (1, 1)):
        study.add({"n": n}, value)
    assert study.confirm(lambda params: params["n"], repeats=3).params == {"n": 1}
    study.add({"n": 7}, 7)
    assert study.best.params == {"n": 1} and "reruns gave 4" in study.answer.notes[0]


def test_a_refutation_for_crashes_lapses_once_an_edit_has_mended_them():
    code = "import os\ndef loss(p): return p['n'] + 0 / (p['n'] or not os.path.exists('x'))\n"
    write_study(code, space={"n": {"int": [0, 3], "default": 3}}, optimizer="random")
    addbo("run", "study.yaml", *ALONE, "out=s")
    Path("x").touch()
    addbo("confirm", "s", "--repeats", 2)
    assert Study.open("s").best.value == 1
    Path("model.py").write_text("def loss(p): return p['n']\n")
    addbo("resume", "s")
    assert Study.open("s").best.value == 0


def test_a_run_finds_out_that_its_limit_is_noisy(seed):
    rng, excesses = np.random.default_rng(seed), []
    for _ in range(5):
        study = Study(
            {"x": Float(0, 1)},
            metric="loss",
            outcome_constraints=["p99 <= 0.6"],
            optimizer="random",
            seed=int(rng.integers(1e6)),
        )
        study.optimize(lambda p: {"loss": -p["x"], "p99": p["x"] + rng.normal(0, 0.15)}, 40)
        excesses.append(study.best.params["x"] - 0.6)
    assert np.median(excesses) < -0.05
