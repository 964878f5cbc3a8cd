"""What the ways out say of workloads."""

import json
import math

import numpy as np
import pytest

from helpers import addbo
from orchestrator import Float, Study
from orchestrator.analysis.report.html import render
from orchestrator.analysis.workloads.race import Runs

ODD = "=data/<b>$x$.bin"
SPACE = {name: Float(0, 1, default=0.5) for name in ("cache", "threads", "idle")}


def seconds(params, workload, pull=-0.5):
    """More threads help all. A larger cache helps all but the odd one."""
    slope = pull if workload == ODD else 0.8
    return 10 * math.exp(-slope * (params["cache"] - 0.5) - 0.2 * (params["threads"] - 0.5))


def filled(measure=seconds, **options):
    names = ["a", "b", ODD]
    study = Study(SPACE, workloads=names, optimizer="random", **options)
    for point in [(0.5, 0.5, 0.5), (1, 1, 0), *np.random.default_rng(0).random((14, 3)).tolist()]:
        params = dict(zip(SPACE, point, strict=True))
        study.add(params, {name: measure(params, name) for name in names})
    return study


def lose(study):
    trial = study.ask()
    while (workload := study.next_workload(trial.id)) is not None:
        study.tell(trial.id, 1000, workload=workload)
    return study.trials[trial.id]


@pytest.mark.parametrize(("sign", "direction"), [(1, "minimize"), (-1, "maximize")])
def test_a_workload_that_got_worse_is_flagged_and_explained(sign, direction):
    study = filled(lambda params, name: sign * seconds(params, name), direction=direction)
    gains = study.gains()
    assert [(name, found.is_worse) for name, found in gains.items()] == [
        (ODD, True),
        ("a", False),
        ("b", False),
    ]
    assert gains[ODD].share == pytest.approx(1 - math.exp(0.15))
    (conflict,) = study.conflicts
    assert (conflict.workload, list(conflict.params)) == (ODD, ["cache"])
    assert conflict.params["cache"] < 0.3 and set(conflict.opposed) == {"a", "b"}


def test_noise_is_neither_a_loss_nor_a_conflict():
    rng = np.random.default_rng(1)

    def noisy(params, name):
        return seconds(params, name, pull=0.8) * rng.lognormal(0, 0.05)

    study = filled(noisy)
    assert study.conflicts == []
    for results in ([10, 10.5, 9.5], [10.5, 9.5, 10]):
        study.add(dict.fromkeys(SPACE, 0.5), dict(zip(["a", "b", ODD], results, strict=True)))
    study.add(dict.fromkeys(SPACE, 0.4), {"a": 10.5, "b": 15, ODD: 10})
    gains = study.gains(study.trials[-1].id)
    assert gains["a"].gain < 0 and not gains["a"].is_worse and gains["b"].is_worse


def test_a_workload_that_was_added_later_is_no_saving_of_the_race():
    study = filled()
    loser = lose(study)
    study.change_workloads(["a", "b", ODD, "new"])
    runs = Runs.of(study._engine.snapshot())
    assert (runs.made, runs.saved) == (1, 2)
    assert runs.why_stopped(loser) == "lost the race after 1 of 4 workloads"
    assert runs.why_stopped(study.trials[1]) == "has run 3 of 4 workloads"


def test_every_way_out_has_the_gains(tmp_path):
    study = filled(path="s")
    loser = lose(study)
    status = addbo("status", "s").stdout
    assert f"-16.2% on {ODD} (11.6183 against 10): WORSE" in status
    assert "lost the race saved 2" in status and "probably through cache=" in status
    assert "lost the race after 1 of 3" in addbo("best", "s", "--trial", loser.id).stdout
    assert json.loads(addbo("best", "s", "--json").stdout)["workloads"][ODD]["worse"]
    assert study.to_frame()[f"gain:{ODD}"][1] == pytest.approx(-1.6183, abs=1e-4)

    (tmp_path / "s.csv").write_text(addbo("export", "s").stdout)
    again = Study(SPACE, workloads=["a", "b", ODD], warm_start=tmp_path / "s.csv")
    assert again.to_frame().filter(like="gain:").equals(study.to_frame().filter(like="gain:"))

    addbo("confirm", "s", "--repeats", 2)
    for trial in [study.ask() for _ in range(4)]:
        study.tell(trial.id, {name: seconds(trial.params, name) for name in ("a", "b", ODD)})
    assert f"-16.2% on {ODD}" in addbo("confirm", "s").stdout
    assert "by 2 pairs of reruns" in addbo("status", "s").stdout
    page = render(study._engine.store.folder)
    assert 'id="workloads"' in page and "<b>$x$" not in page
    assert "It is worse than the defaults on =data/&lt;b&gt;$x$.bin (-16.2%)" in page


def test_each_point_of_a_front_has_its_gains():
    def both(params, name):
        return {"time": seconds(params, name), "memory": 1 + params["cache"]}

    filled(both, objectives={"time": "minimize", "memory": "minimize"}, path="s")
    fastest, *_ = json.loads(addbo("best", "s", "--json").stdout)
    assert fastest["workloads"]["a"]["memory"]["gain"] == -0.5
    assert "workloads in memory: 0 better and 3 worse" in addbo("best", "s").stdout
