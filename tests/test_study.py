import subprocess
import sys

import numpy as np
import pytest

from helpers import cube, sphere
from orchestrator import Float, Study

OPTIMIZERS = ["auto", "add_gp_ucb", "gp_ucb", "gp_ei", "direct", "random"]


def test_ask_tell_and_add():
    study = Study({"rate": Float(1e-5, 1e-1, log=True), "w": Float(-1, 1, size=3)})
    assert study.best is None
    first, second, third = study.ask(), study.ask(), study.ask()
    assert first.params["w"].shape == (3,)
    study.tell(second.id, 0.5)
    study.tell(first.id, float("nan"))
    study.add({"rate": 1e-3, "w": [0, 0, 1]}, 0.25)
    assert [trial.status for trial in study.trials] == ["failed", "done", "pending", "done"]
    assert (study.best.id, study.best.value, study.best.params["rate"]) == (3, 0.25, 1e-3)
    assert third.id == 2


def test_what_a_study_returns_cannot_change_it():
    def spoil(trial):
        trial.params["x"][:] = -1
        for part in (trial.params, trial.metrics, trial.notes):
            part.clear()

    def loss(params, trial):
        value = sphere(params)
        spoil(trial)
        return {"value": value, "cost": 1}

    study = Study(cube(2), path="s")
    study.optimize(loss, trials=12)
    for trial in (study.ask(), study.best, study.recommended, *study.trials):
        spoil(trial)
    for answer in (study.trials, study.partition[0], study.partition, study.importance):
        answer.clear()
    fresh = Study.open("s")
    assert (study.partition, study.importance) == (fresh.partition, fresh.importance)
    for ours, stored in zip(study.trials, fresh.trials, strict=True):
        assert (ours, ours.notes, str(ours.params)) == (stored, stored.notes, str(stored.params))
    assert study.best.metrics["cost"] == 1


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_reopening_at_every_trial_changes_nothing(optimizer):
    steady = Study(cube(6), optimizer=optimizer, seed=4)
    steady.optimize(sphere, trials=40)
    Study(cube(6), optimizer=optimizer, seed=4, path="s")
    for count in range(1, 41):
        Study.open("s").optimize(sphere, trials=count)
    assert Study.open("s").trials == steady.trials
    assert Study.open("s").partition == steady.partition


def test_another_identity_is_refused_by_name():
    Study(cube(2), path="s").optimize(sphere, trials=2)
    with pytest.raises(ValueError, match="seed is 0, not 1"):
        Study(cube(3), seed=1, path="s")
    assert len(Study(cube(2), path="s").trials) == 2


def test_the_python_api_loads_no_framework():
    code = (
        "import sys; from orchestrator import *\n"
        "Study({'x': Float(0, 1)}).optimize(lambda p: p['x'], trials=12)\n"
        "print({'ray', 'mlflow', 'hydra', 'omegaconf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_ask_sees_what_others_told_out_of_order():
    first, second = (
        Study(cube(2), optimizer="random", direction="maximize", path="s"),
        Study.open("s"),
    )
    for round_ in range(12):
        a, b, c = first.ask(), second.ask(), first.ask()
        second.tell(c.id, round_)
        first.tell(a.id, None if round_ % 2 else b.id)
    request, trials = first._engine.snapshot().request(), Study.open("s").trials
    assert request.points == pytest.approx(np.array([trial.params["x"] for trial in trials]))
    np.testing.assert_equal(request.losses, -np.array([t.value for t in trials], dtype=float))
    assert request.pending.tolist() == [False, True, False] * 12
    assert first._engine.snapshot().finished() == 24
