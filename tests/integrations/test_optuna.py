import logging
import math
import pickle
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as suite

from helpers import ALONE, ROOT, addbo, trials_in, write_study
from orchestrator import Choice, Float, Study
from orchestrator.errors import UserError
from orchestrator.integrations.optuna import AddboSampler
from orchestrator.integrations.optuna.plans import Plan
from orchestrator.optimizers import Auto

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestOptunasOwnSuite(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self, seed):
        return partial(AddboSampler, seed=seed)


def test_beliefs_reach_the_optimiser_and_bad_ones_are_named(caplog):
    def objective(trial):
        trial.suggest_categorical("kind", ["a", None, "c"])
        return trial.suggest_float("rate", 0, 1)

    def run(likely):
        optuna.create_study(sampler=AddboSampler(seed=0, likely=likely)).optimize(objective, 6)

    with mock.patch.object(Auto, "suggest", autospec=True, side_effect=Auto.suggest) as asked:
        run({"rate": (0.1, 0.2), "kind": [None, "c"], "rat": 1})
    assert asked.call_args.args[1].space.beliefs == {"kind": [1, 2], "rate": [0.1, 0.2]}
    assert caplog.text.count("unknown name in `likely` 'rat'") == 1
    with pytest.raises(UserError, match="'rate': bad `likely`: 2 is outside"):
        run({"rate": (0.5, 2)})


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


@pytest.fixture
def drawn(monkeypatch):
    """The names of the parameters that were drawn at random."""
    names, draw = [], optuna.samplers.RandomSampler.sample_independent

    def recorded(sampler, study, trial, name, distribution):
        names.append(name)
        return draw(sampler, study, trial, name, distribution)

    monkeypatch.setattr(optuna.samplers.RandomSampler, "sample_independent", recorded)
    return names


def range_by_choice(trial):
    shared = (trial.suggest_float("x", 0, 1) - 0.3) ** 2
    if trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd":
        return shared + 0.3 + (math.log10(trial.suggest_float("lr", 1e-2, 1, log=True)) + 1.3) ** 2
    return shared + (math.log10(trial.suggest_float("lr", 1e-5, 1e-3, log=True)) + 3.6) ** 2


def range_by_two_choices(trial):
    low = trial.suggest_categorical("a", [0, 10]) + trial.suggest_categorical("b", [0, 2])
    return (trial.suggest_float("lr", low, low + 1) - low - 0.8) ** 2 + low / 50


def range_by_float(trial):
    low = trial.suggest_float("low", 0, 1)
    return (low - 0.3) ** 2 + (trial.suggest_float("lr", low, low + 0.2) - 0.45) ** 2


def range_by_int(trial):
    most = trial.suggest_int("most", 2, 30)
    return ((most - 20) ** 2 + (trial.suggest_int("lr", 1, most) - 7) ** 2) / 400


def range_edited(trial):
    low = 0 if trial.number < 15 else 5
    return (trial.suggest_float("lr", low, low + 1) - 5.2) ** 2


def fixed_in_one_branch(trial):
    high = trial.suggest_categorical("high", [0, 1])
    return (trial.suggest_float("lr", 0, high) - 0.7) ** 2


@pytest.mark.parametrize(
    "objective",
    [
        range_by_choice,
        range_by_two_choices,
        range_by_float,
        range_by_int,
        range_edited,
        fixed_in_one_branch,
    ],
)
def test_a_parameter_with_several_ranges_is_modelled(seed, drawn, objective):
    study = optuna.create_study(sampler=AddboSampler(seed=seed))
    study.optimize(objective, n_trials=40)
    assert "lr" not in drawn and study.best_value < 0.01


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("enqueued", [True, False])
def test_the_rest_is_tuned_for_a_branch_that_the_user_fixes(seed, enqueued):
    study = optuna.create_study(sampler=AddboSampler(seed=seed))
    study.optimize(range_by_choice, n_trials=15)
    if enqueued:
        for _ in range(25):
            study.enqueue_trial({"optimizer": "sgd"})
    else:
        study.sampler = optuna.samplers.PartialFixedSampler({"optimizer": "sgd"}, study.sampler)
    study.optimize(range_by_choice, n_trials=25)
    assert min(trial.value for trial in study.trials[15:]) == pytest.approx(0.3, abs=0.01)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 40


def workers(seed, count):
    """Like processes, they share a storage and nothing else."""
    storage = optuna.storages.InMemoryStorage()
    join = partial(optuna.create_study, storage=storage, study_name="a", load_if_exists=True)
    return [join(sampler=AddboSampler(seed=seed)) for _ in range(count)]


@pytest.mark.parametrize("suggest", ["suggest_float", "suggest_int"])
def test_workers_with_one_seed_never_share_a_point(seed, suggest):
    studies = workers(seed, 6)
    for _ in range(4):
        trials = [study.ask() for study in studies]
        for name in "abc":  # in step, so that none has stored its whole point
            for trial in trials:
                getattr(trial, suggest)(name, 0, 2)
        for study, trial in zip(studies, trials, strict=True):
            study.tell(trial, sum(trial.params.values()))
    assert len({tuple(trial.params.values()) for trial in studies[0].trials}) == 24


def test_a_worker_gives_way_to_one_that_took_its_point_meanwhile(seed, monkeypatch):
    (study,) = workers(seed, 1)
    study.optimize(lambda trial: trial.suggest_int("n", 0, 50), n_trials=12)
    rival, publish, taken = study.ask(), Plan.publish, []

    def publish_second(plan, study, trial):
        if not taken:
            taken.append(plan.values["n"])
            publish(plan, study, rival)
        publish(plan, study, trial)

    monkeypatch.setattr(Plan, "publish", publish_second)
    assert study.ask().suggest_int("n", 0, 50) != taken[0]


def test_minus_infinity_meets_a_constraint(seed):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("small", -math.inf if x < 0.8 else 1)
        return (x - 0.3) ** 2

    study = optuna.create_study(sampler=AddboSampler(seed=seed))
    study.optimize(objective, n_trials=20)
    assert study.best_value < 1e-3


@pytest.mark.parametrize("bad", [{"seed": -1}, {"seed": "a"}, {"constraints_func": [0]}])
def test_a_bad_argument_is_refused_by_name(bad):
    with pytest.raises(UserError, match=next(iter(bad))):
        AddboSampler(**bad)


@pytest.mark.parametrize("edit", ["", "UPDATE alembic_version SET version_num = 'v99'"])
@pytest.mark.parametrize("prefix", ["", "sqlite+pysqlite:///"])
def test_a_warm_start_leaves_a_storage_of_another_schema_as_it_was(monkeypatch, edit, prefix):
    file = Path("theirs/{old}.db")
    file.parent.mkdir()
    with closing(sqlite3.connect(file)) as db:
        db.executescript((ROOT / "tests/integrations/data/optuna-2.10.sql").read_text() + edit)
    before = file.read_bytes()
    monkeypatch.setattr(logging.root, "handlers", [])
    study = Study({"x": Float(0, 1), "kind": Choice(["p", None])})
    if edit:
        with pytest.raises(UserError, match="v99 is newer"):
            study.warm_start(f"{prefix}{file}")
    else:
        assert study.warm_start(f"{prefix}{file}") == 3
        assert study.trials[2].params == {"x": 0.4375872112626925, "kind": None}
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]
    assert not logging.getLogger("addbo").disabled
