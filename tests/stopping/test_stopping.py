import json
import math
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import ALONE, addbo, cube, seeded, sphere, started, trials_in, until, write_study
from orchestrator import EarlyStopping, Float, Study, current_trial

RULE = EarlyStopping(max_step=20)


def train(params, trial):
    for step in range(1, 21):
        value = sphere(params) + 1 / step
        if trial.report(value, step):
            break
    return value


def feed(study, curve, steps=range(1, 21)):
    trial = study.ask()
    for step in steps:
        if study.report(trial.id, curve(step), step=step):
            break
    study.tell(trial.id, curve(step))
    return study.trials[trial.id]


def seasoned(sign=1, **options):
    study = seeded(cube(2), optimizer="random", early_stopping=RULE, **options)
    for end in (1.0, 1.3, 1.1, 1.6, 1.2, 1.05):
        feed(study, lambda step, end=end: sign * (end + 2 / step))
    return study


@pytest.mark.parametrize(("sign", "direction"), [(1, "minimize"), (-1, "maximize")])
def test_a_poor_curve_is_stopped_and_a_good_one_is_not(sign, direction):
    study = seasoned(sign, direction=direction)
    poor = feed(study, lambda step: sign * (4 + 2 / step))
    assert (poor.status, poor.value) == ("stopped", None) and max(poor.curve) <= 10
    assert poor.curve[2] == sign * 5
    assert feed(study, lambda step: sign * (0.9 + 2 / step)) == study.best


@pytest.mark.parametrize(
    "curve", [lambda s: 5 - 0.22 * s, lambda s: 0.5 + 4 / (1 + math.exp((s - 9) / 2))]
)
def test_a_slow_starter_that_could_win_runs_on(curve):
    study = seasoned()
    assert feed(study, curve) == study.best


def test_a_curve_that_turns_to_nan_stops_even_in_the_first_trial():
    study = seeded(cube(2), early_stopping=RULE)
    trial = feed(study, lambda step: 1 / step if step < 4 else math.nan)
    assert trial.status == "stopped" and list(trial.curve) == [1, 2, 3, 4]
    assert math.isnan(trial.curve[4]) and study.best is None


def test_noisy_and_uneven_curves_save_work_and_keep_a_winner(seed):
    rng = np.random.default_rng(seed)
    ends = []
    study = seeded(cube(2), optimizer="random", early_stopping=EarlyStopping(1000))
    for _ in range(40):
        end = rng.uniform(0, 1)
        ends.append(end)
        steps = [*np.sort(rng.choice(999, 40, replace=False)), 1000]
        feed(study, lambda s, end=end: end + 30 / (s + 30) + rng.normal(0, 0.02), steps)
    assert sum(max(trial.curve) for trial in study.trials) < 0.6 * 40_000
    assert ends[study.best.id] < min(ends) + 0.1


def test_stopped_trials_teach_the_model():
    study = seeded({"x": Float(0, 1), "idle": Float(0, 1)}, early_stopping=RULE, optimizer="random")
    study.optimize(lambda p, trial: train({"x": np.array([3 * p["x"]])}, trial), trials=30)
    ends = np.array([(3 * trial.params["x"] - 0.3) ** 2 for trial in study.trials])
    stopped = [trial.id for trial in study.trials if trial.status == "stopped"]
    forecasts = study._engine.snapshot().request().losses[stopped]
    assert len(stopped) > 10 and np.corrcoef(forecasts, ends[stopped])[0, 1] > 0.9
    assert study.importance["x"] > 0.9


def test_it_combines_with_a_limit():
    study = seeded(cube(2), metric="a", outcome_constraints=["b >= 0.4"], early_stopping=RULE)
    study.optimize(lambda p, trial: {"a": train(p, trial), "b": p["x"][0]}, trials=25)
    assert any(trial.status == "stopped" for trial in study.trials)
    assert study.recommended.metrics["b"] >= 0.4 and study.best.value < 0.1


def test_a_budget_of_steps_and_a_resume_give_the_same_study(caplog):
    whole, parts = (seeded(cube(3), early_stopping=RULE, path=name) for name in "ab")
    whole.optimize(train, steps=300)
    parts.optimize(train, steps=150)
    Study.open("b").optimize(train, steps=300)
    assert whole.trials == parts.trials
    assert 300 <= sum(len(trial.curve) for trial in whole.trials) < 320
    whole.optimize(train, trials=2)
    assert "nothing was run" in caplog.text
    with pytest.raises(ValueError, match="report none"):
        seeded(cube(2)).optimize(sphere, steps=10)


def test_a_function_in_its_own_process_is_told_to_stop():
    def loss(params):
        assert not current_trial().report(1.0)
        return float(current_trial().report(math.inf))

    study = seeded(cube(1), early_stopping=RULE)
    study.optimize(loss, trials=1, trial_timeout=100)
    assert (study.trials[0].status, list(study.trials[0].curve)) == ("stopped", [1, 2])


# Each trial is worse than the one before. The third waits for its signal before its last step, so
# it is ended on the way however slowly its lines are read.
SCRIPT = """
import json, pathlib, signal, sys, time
trial_id, folder = int(sys.argv[1]), pathlib.Path(sys.argv[2])

def save_and_exit(*_):
    (folder / "saved").touch()
    sys.exit(0)

signal.signal(signal.SIGTERM, save_and_exit)
for step in range(1, 21):
    if trial_id == 2 and step == 20:
        time.sleep(100)
    print("warming up")
    print(json.dumps({"step": step, "loss": 10 * trial_id + 1 / step}))
"""


def test_a_command_prints_its_steps_and_is_ended_cleanly():
    command = [sys.executable, "model.py", "{trial_id}", "{trial_dir}"]
    write_study(
        SCRIPT, task={"function": None, "command": command}, early_stopping={"max_step": 20}
    )
    done = addbo("run", "study.yaml", *ALONE, "budget.trials=3", "out=s")
    first, _, last = trials_in("s")
    assert (first.status, first.value, len(first.curve)) == ("done", 0.05, 20)
    assert last.status == "stopped" and len(last.curve) < 20 and (last.dir / "saved").exists()
    assert "stopped" in done.stdout and "of the work" in done.stdout
    addbo("report", "s")
    page = Path("s/report.html").read_text()
    assert 'id="curves"' in page and "of the work" in page


def test_reports_survive_a_kill_and_a_rerun_replaces_them():
    code = """
import os, time
def loss(params, trial):
    for step in (1, 2, 3):
        trial.report(7 if os.path.exists("again") else step, step)
    time.sleep(0 if os.path.exists("again") else 100)
    return 1
"""
    write_study(code, early_stopping={"max_step": 3}, optimizer="random")
    with started("run", "study.yaml", *ALONE, "budget.trials=1", "out=s"):
        until(lambda: [trial.curve for trial in trials_in("s")] == [{1: 1, 2: 2, 3: 3}])
    assert trials_in("s", "pending")[0].curve[3] == 3
    Path("again").touch()
    addbo("resume", "s")
    assert trials_in("s", "done")[0].curve == {1: 7, 2: 7, 3: 7}


def test_by_hand():
    trial = seeded(cube(1), early_stopping=RULE, path="s").ask()
    assert addbo("step", "s", trial.id, 1, "-1e-3").stdout == "continue\n"
    assert addbo("step", "s", trial.id, 2, "nan").stdout == "stop\n"
    assert trial.report(0.5, 3)
    assert "stopped" in addbo("tell", "s", trial.id, 0.5).stderr
    with pytest.raises(ValueError, match="already has its result"):
        trial.report(1)
    with pytest.raises(ValueError, match="cannot report"):
        pickle.loads(pickle.dumps(trial)).report(1)


def test_what_is_not_a_number_is_kept_and_shown():
    def loss(params, trial):
        file = trial.dir / "model.txt"
        file.write_text("weights")
        return {"loss": 1.0, "checkpoint": file, "layers": (64, np.int64(8))}

    study = seeded({"<b>": Float(0, 1)}, path="s")
    study.optimize(loss, trials=1)
    best = Study.open("s").best
    assert best.attributes == {"checkpoint": str(best.dir / "model.txt"), "layers": [64, 8]}
    assert json.loads(addbo("best", "s", "--json").stdout)["attributes"] == best.attributes
    assert '"[64, 8]"' in addbo("export", "s").stdout
    assert study.space == {"<b>": Float(0, 1)} and "1 done" in repr(study)
    assert "&lt;b&gt;" in study._repr_html_()
    assert study.figure("progress")._repr_png_().startswith(b"\x89PNG")


def test_after_narrowing_a_trial_need_only_beat_those_inside():
    study = seasoned()
    study.change_space({name: Float(2, 3) for name in cube(2)})
    assert feed(study, lambda step: 5 + 2 / step).status == "done"
    assert feed(study, lambda step: 4 + 2 / step).status == "done"
    assert feed(study, lambda step: 40 + 2 / step).status == "stopped"
