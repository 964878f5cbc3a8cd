"""Only results that are true of today's objective can win."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers import ALONE, ROOT, addbo, trials_in, write_study
from orchestrator import Float, Study

X = {"x": {"float": [0, 1], "default": 0.5}}
SPACE = {"x": Float(0, 1, default=0.5)}
RUN = "run", "study.yaml", *ALONE, "optimizer=random", "out=s"


def near(centre, floor=0.0):
    return lambda params: floor + (params["x"] - centre) ** 2


def best_of(folder):
    return json.loads(addbo("best", folder, "--json").stdout)


def reruns(trials):
    return [trial for trial in trials if trial.chosen_by == "recheck"]


def test_an_edit_outdates_results_and_undoing_it_brings_them_back():
    write_study("from shape import f\ndef loss(p): return f(p['x'])\n", space=X)
    Path("shape.py").write_text(first := "def f(x): return (x - 0.2) ** 2\n")
    addbo(*RUN, "budget.trials=12")
    old, leaders = best_of("s"), sorted(trials_in("s"), key=lambda trial: trial.value)[:3]

    Path("shape.py").write_text("def f(x): return 10 + (x - 0.8) ** 2\n")
    said = addbo(*RUN, "budget.trials=12").stderr
    assert "has changed, in shape.py" in said and "12 no longer count" in said
    again = [trial.params["x"] for trial in trials_in("s")[12:]]
    assert again == list(dict.fromkeys([0.5, *(trial.params["x"] for trial in leaders)]))
    assert best_of("s")["value"] >= 10 and "12 of them outdated" in addbo("status", "s").stdout
    Path("all.csv").write_text(addbo("export", "s").stdout)
    assert Study(SPACE).warm_start("all.csv") == len(again) == Study(SPACE).warm_start("s")

    Path("shape.py").write_text(first)
    addbo(*RUN, "budget.trials=12")
    assert best_of("s")["id"] == old["id"]


def test_after_an_edit_to_a_comment_the_old_results_count_again():
    code = "def loss(p): return (p['x'] - 0.2) ** 2\n"
    write_study(code, space=X)
    addbo(*RUN, "budget.trials=12")
    old = best_of("s")
    write_study(f"# a comment\n{code}", space=X)
    assert "agree" in addbo("resume", "s").stderr
    assert not any(trial.outdated for trial in trials_in("s"))
    assert (best_of("s")["id"], best_of("s")["value"]) == (old["id"], old["value"])


def write_command(offset=0, word=0, template=0):
    Path("bench.sh").write_text('. "$1"; sh inner.sh $((base + $2)) >> log.txt; tail -1 log.txt\n')
    Path("inner.sh").write_text(f"echo $(($1 + {offset}))\n")
    Path("template").write_text(f"base=$(({{n}} + {template}))\n")
    task = {
        "command": ["sh", "bench.sh", "{trial_dir}/settings", str(word)],
        "files": {"settings": "template"},
        "space": {"n": {"int": [0, 50]}},
    }
    Path("study.yaml").write_text(yaml.safe_dump({"task": task, "budget": {"trials": 6}}))


@pytest.mark.parametrize("part", ["offset", "word", "template"])
def test_each_part_of_a_command_defines_it(part):
    write_command()
    addbo(*RUN)
    addbo(*RUN)
    assert len(trials_in("s")) == 6  # its growing log is no edit
    write_command(**{part: 1000})
    addbo(*RUN)
    assert best_of("s")["value"] >= 1000


def test_a_script_that_is_edited_during_a_run_begins_a_version():
    Path("bench.sh").write_text("echo $1\n")
    edit = "open('bench.sh', 'w').write('echo $(($1 + 1000))')"
    Path("hooks.py").write_text(f"def f(study, trial):\n    if trial.id == 5: {edit}\n")
    task = {
        "setup": ["sh", "-c", "echo '#define N {n}' > made.h"],
        "command": ["sh", "bench.sh", "{n}"],
        "space": {"n": {"int": [0, 50]}},
    }
    Path("study.yaml").write_text(yaml.safe_dump({"task": task, "callbacks": ["hooks.py:f"]}))
    addbo(*RUN, "budget.trials=16")
    trials = trials_in("s")
    assert [trial.objective_version for trial in trials[:6]] == [0] * 6  # made.h is no edit
    assert best_of("s")["value"] >= 1000


def test_in_python_another_function_is_noticed_and_an_equal_one_changes_nothing():
    study, steady = Study(SPACE, optimizer="random"), Study(SPACE, optimizer="random")
    study.optimize(near(0.2), 10)
    study.optimize(lambda params: (0.2 - params["x"]) ** 2, 14)
    steady.optimize(near(0.2), 14)
    assert study.trials == steady.trials
    study.optimize(near(0.8, floor=10), 30)
    assert study.best.value == min(t.value for t in study.trials[14:]) >= 10


def test_a_version_names_what_cannot_be_seen():
    def measure(study, function, count):
        for _ in range(count):
            trial = study.ask()
            study.tell(trial.id, function(trial.params))

    measure(Study(SPACE, optimizer="random", version="pg15", path="s"), near(0.2), 10)
    assert Study(SPACE, optimizer="random", path="s").best.value < 1
    study = Study(SPACE, optimizer="random", version="pg16", path="s")
    assert study.best is None
    measure(study, near(0.8, floor=10), 6)
    assert study.best.value >= 10 and "pg16" in addbo("status", "s").stdout


def test_under_noise_reruns_tell_a_shift_from_none(seed):
    rng = np.random.default_rng(seed)

    def is_outdated_by(shift):
        study, data = Study(SPACE, optimizer="random", seed=int(rng.integers(1e6))), [0.0]

        def noisy(params):
            return data[0] + near(0.2)(params) + rng.normal(0, 0.02)

        study.optimize(noisy, 15)
        data[0] = shift
        study.optimize(lambda params: noisy(params), 15)
        return study.trials[0].outdated

    assert sum(is_outdated_by(0) for _ in range(15)) <= 3
    assert sum(is_outdated_by(0.3) for _ in range(15)) >= 14


def test_a_failure_that_an_edit_has_mended_is_tried_again():
    space = {"n": {"int": [0, 5]}}
    write_study("def loss(p): return -p['n'] + 0 / (5 - p['n'])\n", space=space)
    addbo(*RUN)
    write_study("def loss(p): return -p['n']\n", space=space)
    addbo(*RUN)
    assert best_of("s")["params"] == {"n": 5}


def imported(function):
    rows = "".join(f"{x},{function({'x': x}):.5f}\n" for x in np.linspace(0.01, 0.99, 12))
    Path("old.csv").write_text(f"x,value\n{rows}")
    return Study(SPACE, optimizer="random", warm_start="old.csv", path="s")


def test_an_imported_leader_is_rerun_before_it_wins():
    study = imported(near(0.2))
    leader = study.best
    assert leader.imported and "imported" in best_of("s")["reason"]
    study.optimize(near(0.2), 12)
    assert not any(trial.outdated for trial in study.trials) and len(reruns(study.trials)) <= 5
    assert not study.best.imported and study.best.params == leader.params


def test_imports_of_another_objective_never_win():
    study = imported(near(0.2))
    study.optimize(near(0.8, floor=10), 25)
    assert study.best.value >= 10 and all(trial.outdated for trial in study.trials[:12])


def test_an_old_study_notices_an_edit_that_was_made_before_the_upgrade():
    shutil.copytree(ROOT / "tests/released", ".", dirs_exist_ok=True)
    with Path("model.py").open("a") as model:
        model.write("\n\ndef loss(params):\n    return {'tps': -1e6 - params['batch']}\n")
    addbo("run", "study.yaml", *ALONE, "out=s")
    assert best_of("s")["value"] < -1e6


def test_python_continues_the_study_of_a_config():
    write_study(space=X)
    addbo("run", "study.yaml", *ALONE, "out=new", "budget.trials=0")
    addbo("run", "study.yaml", *ALONE, "out=old", "budget.trials=0", "optimizer.group_size=5")
    addbo("run", "study.yaml", *ALONE, "out=old", "budget.trials=0")
    assert [Study(SPACE, path=folder).ask().id for folder in ("new", "old")] == [0, 0]


class Bowl:
    def __init__(self):
        self.shape, self.calls = {"floor": 0}, []

    def height(self, x):
        return self.shape["floor"] + x

    def __call__(self, params):
        self.calls.append(params["x"])
        return self.height(params["x"])


def test_in_python_a_changed_value_is_noticed_but_not_a_log_of_calls():
    study, bowl = Study(SPACE, optimizer="random"), Bowl()
    study.optimize(bowl, 8)
    study.optimize(bowl, 10)
    assert len(bowl.calls) == 10
    bowl.shape["floor"] = 10
    study.optimize(bowl, 10)
    assert study.best.value >= 10


def test_a_config_file_that_a_function_opens_defines_it():
    code = "import json\ndef loss(p):\n    json.dump(p, open('last.json', 'w'))\n"
    write_study(code + "    return p['x'] + json.load(open('floor.json'))\n", space=X)
    Path("floor.json").write_text("0")
    addbo(*RUN, "budget.trials=5")
    addbo(*RUN, "budget.trials=6")
    assert not reruns(trials_in("s"))  # last.json is its output
    Path("floor.json").write_text("10")
    assert "floor.json changed after" in addbo("best", "s").stdout
    addbo(*RUN, "budget.trials=6")
    assert best_of("s")["value"] >= 10
