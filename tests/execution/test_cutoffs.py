"""A command whose running time is the objective is cut short once its trial has lost."""

import math
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from helpers import ALONE, addbo, trials_in
from orchestrator import Float, Study
from orchestrator.engine.engine import snapshot_of
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.loop.cutoffs import Cutoffs
from orchestrator.problem.goal import Goal
from orchestrator.trial import AT_LEAST, CUT_SHORT, Chooser, Cutoff, Outcome, Trial

SECONDS = Goal.of("seconds")
LOST = Outcome(error="stopped", metrics={AT_LEAST: 99}, has_lost=True)


def study_of(*results, **options):
    space = {"x": Float(0, 1, default=0.5)}
    study = Study(space, optimizer="random", **{"metric": "seconds", **options})
    for result in results:
        trial = study.ask()
        if isinstance(result, Outcome):
            study._engine.tell(trial.id, result)
        else:
            study.tell(trial.id, result if isinstance(result, dict) else {"seconds": result})
    return study


def cutoff(study, clock="seconds", repeats=1, **changes):
    trial = replace(study.ask(), **changes)
    return Cutoffs(clock, repeats).given(study._engine.snapshot(), trial).cutoff


def test_the_cutoff_follows_the_third_best_so_that_one_fluke_does_not_set_it():
    assert cutoff(study_of(0.001, 9)).seconds == math.inf
    study = study_of(50, 0.001, 9, 10)
    assert cutoff(study).seconds == 20.5
    assert cutoff(study, repeats=5).seconds == 50.5


def test_only_the_optimisers_own_new_settings_are_cut():
    study = study_of(None, 1, 2, 3)  # the defaults have failed
    assert cutoff(study, params_json='{"x": 0.5}').seconds == math.inf
    for chooser in (Chooser.USER, Chooser.CHECK, Chooser.RECHECK):
        assert cutoff(study, chosen_by=chooser).seconds == math.inf


def test_after_three_cuts_in_a_row_a_trial_runs_to_its_end():
    assert cutoff(study_of(1, 2, 3, LOST, LOST, LOST)).seconds == math.inf
    assert cutoff(study_of(1, 2, 3, LOST, LOST, LOST, 4, LOST)).seconds == 6.5


def test_a_quick_trial_that_breaks_a_limit_sets_no_cutoff():
    results = [{"seconds": n, "errors": int(n < 4)} for n in range(1, 7)]
    assert cutoff(study_of(*results, outcome_constraints=["errors <= 0"])).seconds == 12.5


def test_a_printed_time_is_converted_at_the_slowest_recent_pace():
    results = [{"ms": ms, "wall": wall} for ms, wall in [(1e3, 1), (2e3, 2), (3e3, 3), (4e3, 8)]]
    assert cutoff(study_of(*results, metric="ms"), clock="wall") == Cutoff(12.5, 0.002)


@pytest.mark.parametrize(
    "goal",
    [
        Goal.of("loss", outcome_constraints=["seconds <= 5"]),
        Goal.of("seconds", "maximize"),
        Goal.of(objectives={"seconds": "minimize", "size": "minimize"}),
    ],
)
def test_nothing_is_cut_if_a_slow_trial_could_be_wanted(goal):
    assert Cutoffs.of(Evaluator(Command(["true"], timed="seconds"), goal)) is None


def test_a_bound_teaches_unless_it_says_nothing():
    timeouts = [Outcome(error="timed out", metrics={AT_LEAST: bound}) for bound in (60, 0.5)]
    study = study_of(1, LOST, *timeouts)
    assert [trial.status for trial in study.trials] == ["done", "stopped", "failed", "failed"]
    request = study._engine.snapshot().request()
    assert request.losses[:3].tolist() == [1, 99, 60]
    assert request.censored.tolist() == [False, True, True, False]
    assert request.failed.tolist() == [False, False, False, True]


def study_with_workloads(aggregate):
    study = study_of(workloads=["a", "b"], aggregate=aggregate)
    for x, seconds in [(0.5, 1), (0.1, 2), (0.2, 3)]:
        study.add({"x": x}, {"a": {"seconds": seconds}, "b": {"seconds": 4 * seconds}})
    return study


@pytest.mark.parametrize(
    ("aggregate", "seconds"), [("worst", 24.5), ("mean", 30.5), ("geometric", math.inf)]
)
def test_a_workload_is_cut_only_when_no_other_could_make_up_for_it(aggregate, seconds):
    assert cutoff(study_with_workloads(aggregate)).seconds == seconds


@pytest.mark.parametrize(("error", "status"), [(CUT_SHORT, "stopped"), ("timed out", "failed")])
def test_a_workloads_bound_teaches_until_that_workload_is_dropped(error, status):
    study = study_with_workloads("mean")
    slow = Outcome(error=error, metrics={AT_LEAST: 100})
    trial = study._engine.tell_part(study.ask().id, "a", slow)
    request = study._engine.snapshot().request()
    assert (trial.status, request.losses[3], request.censored[3]) == (status, 52, True)
    study.change_workloads(workloads=["b"])
    assert not study._engine.snapshot().request().censored.any()


def test_a_timeout_keeps_its_message_and_gives_a_bound():
    evaluator = Evaluator(Command(["sleep", "60"], timed="seconds"), SECONDS, timeout=1.5)
    outcome = evaluator(Trial(0, "{}", cutoff=Cutoff(math.inf, 1)), threading.Event())
    assert (outcome.error, outcome.has_lost) == ("timed out after 1.5 seconds", False)
    assert outcome.metrics[AT_LEAST] > 0


def test_a_run_cuts_a_lost_trial_short_and_tears_it_down():
    task = {
        "command": ["sh", "-c", "echo no number; [ {trial_id} != 3 ] || sleep 600", "{x}"],
        "teardown": ["touch", "down{trial_id}"],
        "timed": True,
        "space": {"x": {"float": [0, 1]}},
    }
    Path("study.yaml").write_text(yaml.safe_dump({"task": task, "optimizer": "random"}))
    addbo("run", "study.yaml", "budget.trials=4", "out=s", *ALONE)
    *results, lost = trials_in("s")
    assert [trial.status for trial in results] == ["done"] * 3
    assert (lost.status, lost.value, lost.error) == ("stopped", None, None)
    assert lost.metrics[AT_LEAST] > 2 * max(trial.value for trial in results)
    assert Path("down3").exists()
    assert snapshot_of("s").ranking.leader().id != lost.id
