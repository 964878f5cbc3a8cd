import pickle
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as suite

from helpers import ALONE, addbo, trials_in, write_study
from orchestrator import Choice, Float, Study
from orchestrator.integrations.optuna import AddboSampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestOptunasOwnSuite(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self, seed):
        return partial(AddboSampler, seed=seed)


def branching(trial):
    shared = sum((trial.suggest_float(f"x{i}", 0, 1) - 0.3) ** 2 for i in range(4))
    if trial.suggest_categorical("kind", ["flat", None]) is None:
        return shared + (trial.suggest_float("y", -2, 2) - 1) ** 2
    return shared + 0.5 + trial.suggest_int("n", 1, 4) / 10


def test_it_solves_a_branching_program_across_a_reload(seed):
    made = partial(
        optuna.create_study, storage="sqlite:///o.db", study_name="a", load_if_exists=True
    )
    made(sampler=AddboSampler(seed=seed)).optimize(branching, n_trials=15, n_jobs=2)
    (study := made(sampler=AddboSampler(seed=seed))).optimize(branching, n_trials=35)
    assert study.best_value < 0.05
    assert pickle.loads(pickle.dumps(study.sampler))._states == study.sampler._states


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("older", [False, True])
def test_it_keeps_to_constraints_beside_a_pruner(seed, older):
    def objective(trial):
        total = sum(trial.suggest_float(name, 0, 1) for name in "abc")
        if not older:
            trial.set_constraint("least", 0.6 - trial.params["a"])
        for step in range(4):
            trial.report(total + 1 / (1 + step), step)
            if trial.should_prune() and total > 1.5:
                raise optuna.TrialPruned
        return total

    sampler = AddboSampler(
        seed=seed, constraints_func=(lambda t: [0.6 - t.params["a"]]) if older else None
    )
    (study := optuna.create_study(sampler=sampler)).optimize(objective, n_trials=30)
    assert 0.6 <= study.best_value < 0.7


def test_it_finds_a_front(seed):
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1) for name in "xy")
        return x + (y - 0.8) ** 2, x - (y - 0.8) ** 2

    study = optuna.create_study(
        directions=["minimize", "maximize"], sampler=AddboSampler(seed=seed)
    )
    study.optimize(objective, n_trials=25)
    assert np.median([abs(trial.params["y"] - 0.8) for trial in study.trials[-10:]]) < 0.1


@pytest.mark.parametrize("source", ["o.db", "sqlite:///o.db#a", "o.csv"])
def test_a_warm_start_takes_what_optuna_finished(source):
    def objective(trial):
        x, _ = trial.suggest_float("x", 0, 1), trial.suggest_categorical("kind", ["p", None])
        trial.report(-9, 0)
        if trial.number < 2:
            raise [optuna.TrialPruned, KeyError][trial.number]
        return x

    theirs = optuna.create_study(storage="sqlite:///o.db", study_name="a")
    theirs.optimize(objective, n_trials=8, catch=KeyError)
    theirs.trials_dataframe().to_csv("o.csv")
    write_study(space={"x": {"float": [0, 1]}, "kind": {"choice": ["p", None]}}, warm_start=source)
    done = addbo("run", "study.yaml", *ALONE, "budget.trials=0", "out=s")
    assert "took 7 (6 done, 1 failed) and left out 1" in done.stderr and "pruned" in done.stderr
    assert [(t.params, t.value) for t in trials_in("s")] == [
        (t.params, t.value) for t in theirs.trials[1:]
    ]
    assert Study({"x": Float(0, 1), "kind": Choice(["p", None])}).warm_start(theirs) == 7


def test_hyperbands_brackets_do_not_repeat_each_others_points(seed):
    def train(trial):
        x = sum(trial.suggest_float(name, 0, 1) for name in "abc")
        for step in range(1, 10):
            trial.report(x + 1 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return x

    pruner = optuna.pruners.HyperbandPruner(max_resource=9)
    study = optuna.create_study(study_name="s", sampler=AddboSampler(seed=seed), pruner=pruner)
    study.optimize(train, n_trials=15)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 15
