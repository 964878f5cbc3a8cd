"""Several workloads, by ask and tell."""

import json
import math

import pytest

from orchestrator import EarlyStopping, Float, Study
from orchestrator.cli import by_hand
from orchestrator.engine.checks.check import Kind
from orchestrator.launch.checking import Order, _begin
from orchestrator.problem.results import averaged
from orchestrator.trial import Outcome

SPACE = {"x": Float(0, 1, default=0.5)}
SIZES = {"a": 1, "b": 10, "c": 100, "d": 1000}


def study_of(names=tuple(SIZES), **options):
    return Study(SPACE, **{"optimizer": "random", "workloads": list(names)} | options)


def seconds(params, workload):
    return SIZES[workload] * (1 + params["x"])


def run(study, count=1, measure=seconds):
    """Returns what was run, as pairs of a setting and a workload."""
    calls = []
    for _ in range(count):
        trial = study.ask()
        while (workload := study.next_workload(trial.id)) is not None:
            calls.append((trial.params["x"], workload))
            study.tell(trial.id, measure(trial.params, workload), workload=workload)
    return calls


def add_leaders(study, measure=seconds):
    """Enough for the race to begin. Hardly any other setting comes near the first."""
    for x in (0.0, 0.3, 0.6, 0.9):
        study.add({"x": x}, {name: measure({"x": x}, name) for name in SIZES})


def dreadful(params, workload):
    return 50 * SIZES[workload]


@pytest.mark.parametrize(
    ("aggregate", "direction", "expected"),
    [("geometric", "minimize", 4), ("mean", "minimize", 5), ("worst", "maximize", 2)],
)
def test_the_aggregate_makes_the_value(aggregate, direction, expected):
    study = study_of("ab", aggregate=aggregate, direction=direction)
    run(study, measure=lambda _, name: {"a": 2, "b": 8}[name])
    assert study.best.value == pytest.approx(expected)
    assert {name: part.value for name, part in study.best.parts.items()} == {"a": 2, "b": 8}


def test_each_kind_of_metric_has_its_way_to_combine():
    study = study_of("ab", metric="t", outcome_constraints=["p99 <= 20"], cost="paid")
    results = {
        "a": {"t": 2, "p99": 30, "hits": 1, "paid": 3, "host": "one", "log": "a.txt"},
        "b": {"t": 8, "p99": 0, "hits": 2, "paid": 4, "host": "one", "log": "b.txt"},
    }
    run(study, measure=lambda _, name: results[name])
    (trial,) = study.trials
    assert trial.metrics == pytest.approx({"t": 4, "p99": 30, "hits": 1.5, "paid": 7})
    assert (trial.feasible, trial.attributes) == (False, {"host": "one"})
    assert trial.parts["b"].attributes["log"] == "b.txt"


def test_a_checksum_must_stay_right_on_every_workload():
    def checked(params, workload):
        is_wrong = params["x"] < 0.2 and workload == "a"
        return {"value": 1, "sum": SIZES[workload] + 0.1 + is_wrong}

    study = study_of(metric="value", outcome_constraints=["default <= sum <= default"])
    for x in (0.5, 0.1, 0.9):
        study.enqueue({"x": x})
    run(study, 3, checked)
    assert [trial.feasible for trial in study.trials] == [True, False, True]
    right = study.ask()
    study.tell(right.id, checked(right.params, "b"), workload="b")
    assert study.next_workload(right.id)
    study.tell(right.id, {"value": 1, "sum": 0}, workload="c")
    assert study.trials[right.id].status == "stopped"


def test_a_loser_is_stopped_and_teaches_but_never_leads():
    study = study_of()
    add_leaders(study)
    run(study)  # the defaults
    assert len(run(study, measure=dreadful)) < len(SIZES)
    stopped = study.trials[-1]
    assert (stopped.status, stopped.value, study.best.id) == ("stopped", None, 0)
    request = study._engine.snapshot().request()
    assert request.losses[stopped.id] > request.losses[3]

    for name in SIZES.keys() - stopped.parts.keys():  # the user goes on all the same
        study.tell(stopped.id, 1e-9, workload=name)
    assert study.best.id == stopped.id
    assert study._engine.snapshot().history.order == list(range(6))


def test_the_defaults_and_queued_trials_run_to_their_ends():
    study = study_of()
    add_leaders(study)
    study.enqueue({"x": 0.7})
    assert len(run(study, 2, dreadful)) == 2 * len(SIZES)


def test_a_workload_is_handed_out_until_it_is_told_even_to_another_process(tmp_path):
    study = study_of(path=tmp_path)
    trial = study.ask()
    first = study.next_workload(trial.id)
    second = study._engine.next_workload(trial.id, running=[first])
    add_leaders(study)
    assert second != first == Study.open(tmp_path).next_workload(trial.id)
    study.tell(trial.id, 1, workload=first)
    assert Study.open(tmp_path).next_workload(trial.id) == second
    assert study._engine.next_workload(trial.id, running=SIZES) is None
    with pytest.raises(ValueError, match="already has its result"):
        study.tell(trial.id, 1, workload=first)


def test_a_failed_part_fails_the_trial_and_an_outage_takes_back_only_that_part():
    engine = study_of()._engine
    trial = engine.ask("runner")
    engine.tell_part(trial.id, "a", Outcome(1, metrics={"value": 1}))
    failed = engine.tell_part(trial.id, "b", Outcome(error="no disk", metrics={"code": 5}))
    assert (failed.error, engine.next_workload(trial.id)) == ("b: no disk", None)
    engine.store.trials.reopen(trial.id)
    again = engine.tell_part(trial.id, "b", Outcome(2))
    assert {name: part.metrics for name, part in again.parts.items()} == {
        "a": {"value": 1},
        "b": {},
    }


@pytest.mark.parametrize(("value", "words"), [(0, "zero.*'b'"), (-1, "mixed signs.*'a'.*'b'")])
def test_a_value_that_has_no_geometric_mean_can_be_told_again(value, words):
    study = study_of("ab")
    trial = study.ask()
    study.tell(trial.id, 4, workload="a")
    with pytest.raises(ValueError, match=words):
        study.tell(trial.id, value, workload="b")
    study.tell(trial.id, 1, workload="b")
    assert study.best.value == pytest.approx(2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workloads": "abc"}, "list of names"),
        ({"workloads": []}, "empty"),
        ({"workloads": ["a", "a"]}, "'a' is listed 2 times"),
        ({"workloads": ["a\nb"]}, "one line"),
        ({"workloads": range(10**9)}, "at most 2,000"),
        ({"workloads": None, "each": "<= 3"}, "`each` needs `workloads`"),
        ({"aggregate": "geomean"}, "must be geometric, mean or worst"),
        ({"each": 1.02}, "one bound"),
        ({"each": "<= 1.02 * default", "direction": "maximize"}, ">= 0.98"),
        ({"early_stopping": EarlyStopping(max_step=5)}, "early_stopping cannot go with workloads"),
    ],
)
def test_bad_options_are_refused_by_name(options, words):
    with pytest.raises(ValueError, match=words):
        study_of(**options)


def test_a_result_must_name_a_known_workload():
    study = study_of()
    trial = study.ask()
    with pytest.raises(ValueError, match="name the one that gave 3"):
        study.tell(trial.id, 3)
    with pytest.raises(ValueError, match="unknown workload 'e'"):
        study.tell(trial.id, 3, workload="e")
    with pytest.raises(ValueError, match="no workloads"):
        Study(SPACE).next_workload(0)
    study.tell(trial.id, None)
    assert study.trials[0].status == "failed"


@pytest.mark.parametrize(("direction", "each"), [("minimize", "<= 1.02"), ("maximize", ">= 0.98")])
def test_each_rules_out_a_setting_that_hurts_one_workload(direction, each):
    study = study_of("ab", direction=direction, each=f"{each} * default")
    assert [x for x, _ in run(study, 2, lambda *_: 100)] == [0.5] * 4
    assert study.ask().params["x"] != 0.5
    sign = 1 if direction == "minimize" else -1
    study.add({"x": 0.1}, {"a": 100 - 50 * sign, "b": 100 + 3 * sign})
    study.add({"x": 0.2}, {"a": 100 - 20 * sign, "b": 100 + 2 * sign})
    assert study.best.params == {"x": 0.2}
    snapshot = study._engine.snapshot()
    assert " on b, where " in snapshot.goal.broken(snapshot.trials[3], snapshot.baseline)[0]
    assert snapshot.request().scores.feasible.tolist() == [True, True, False, False, True]


def test_each_allows_for_the_noise_that_reruns_of_the_defaults_show():
    study = study_of(each="<= 1.02 * default")
    for noise in (0.97, 1, 1.03):
        calls = run(study, measure=lambda _, name, noise=noise: SIZES[name] * noise)
        assert {x for x, _ in calls} == {0.5}
    study.add({"x": 0.1}, SIZES | {"a": 1.05, "b": 5})
    study.add({"x": 0.2}, SIZES | {"a": 1.3, "b": 1})
    assert [trial.feasible for trial in study.trials] == [True, True, True, True, False]


def test_several_objectives_race_and_a_forecast_stays_behind_the_front():
    def both(params, workload):
        return seconds(params, workload), SIZES[workload] * (2 - params["x"])

    study = study_of(objectives={"time": "minimize", "size": "minimize"})
    add_leaders(study, both)
    run(study, measure=both)
    run(study, measure=lambda _, name: [50 * SIZES[name]] * 2)
    assert study.trials[-1].status == "stopped"
    front = study._engine.snapshot().request().scores.front()
    assert sorted(front) == sorted(trial.id for trial in study.pareto) == [0, 1, 2, 3, 4]


def test_the_cheapest_workload_comes_first_where_a_cost_is_named():
    study = study_of(metric="t", cost="paid")
    add_leaders(study, lambda params, name: {"t": seconds(params, name), "paid": int(name != "d")})
    assert study.next_workload(study.ask().id) == "d"


def test_after_a_workload_is_added_the_leaders_run_only_that_one(tmp_path):
    before = run(study_of("abc", path=tmp_path), 12)
    leader = Study.open(tmp_path).best
    study = study_of("abcd", path=tmp_path)
    assert study.best is None
    assert not study._engine.snapshot().request().failed.any()

    after = run(study, 2)
    assert after == [(0.5, "d"), (leader.params["x"], "d")]
    assert (study.best.params, study.best.parts["a"].copied_from) == (leader.params, leader.id)
    assert study.best.value == pytest.approx(1000**0.5 * (1 + leader.params["x"]))
    assert study._engine.snapshot().request().done[:12].sum() == 10  # two have given way
    after += run(study, 6)
    assert len({*before, *after}) == len(before + after)
    assert not study._engine.snapshot().wants_recheck


def test_dropping_a_workload_recombines_stopped_failed_and_pending_trials():
    study = study_of("abc")
    study.add({"x": 0.1}, {"a": 4, "b": 4, "c": 1})
    study.add({"x": 0.2}, {"a": 3, "b": 3})
    study.add({"x": 0.3}, {"a": 2, "b": 2, "c": None})
    study.add({"x": 0.4}, None)
    trial = study.ask()
    study.tell(trial.id, 1, workload="a")
    study.tell(trial.id, 1, workload="b")
    assert study.change_workloads(["b", "a"]) == ["dropped the workload c"]
    assert [trial.value for trial in study.trials] == [4, 3, 2, None, 1]
    study.change_workloads(["a", "b", "c"])
    statuses = [trial.status for trial in study.trials]
    assert statuses == ["done", "stopped", "failed", "failed", "stopped"]


def test_another_aggregate_revives_what_the_geometric_mean_refused():
    study = study_of("ab")
    engine = study._engine
    trial = engine.ask("runner")
    engine.tell_part(trial.id, "a", Outcome(4))
    assert "cannot take zero" in engine.tell_part(trial.id, "b", Outcome(0)).error
    study.change_workloads(aggregate="mean")
    assert study.best.value == 2
    with pytest.raises(ValueError, match="stays mean: in trial 0"):
        study.change_workloads(aggregate="geometric")


def test_workloads_cannot_come_or_go_altogether(tmp_path):
    run(study_of(path=tmp_path / "with"))
    with pytest.raises(ValueError, match="`workloads` must be given"):
        study_of(path=tmp_path / "with", workloads=None)
    study_of(path=tmp_path / "without", workloads=None).add({"x": 0}, 1)
    with pytest.raises(ValueError, match="give this one as `related`"):
        study_of(path=tmp_path / "without")


@pytest.mark.parametrize("factor", [1, 3])
def test_a_new_version_with_a_new_workload_is_rechecked_on_the_old_ones(tmp_path, factor):
    run(study_of("abc", path=tmp_path), 12)
    study = study_of("abcd", path=tmp_path, version="new")
    while study._engine.snapshot().wants_recheck:
        run(study, measure=lambda params, name: factor * seconds(params, name))
    assert {trial.outdated for trial in study.trials[:12]} == {factor != 1}
    assert [source.outline.results for source in study._engine.snapshot().teachers] == (
        [] if factor == 1 else [12]
    )


def test_a_warm_start_takes_parts_from_a_study_or_its_export_and_stopped_trials_teach(tmp_path):
    source = study_of()
    add_leaders(source)
    source.add({"x": 0.7}, {"a": 9})
    source.add({"x": 0.8}, None)
    source.to_frame().to_csv(tmp_path / "export.csv", index=False)
    for given in (source, tmp_path / "export.csv"):
        study = study_of(warm_start=given)
        assert study.trials == source.trials
        assert study.warm_start(given) == 0
    assert Study(SPACE, related=source)._engine.snapshot().teachers[0].outline.results == 5

    (tmp_path / "own.csv").write_text("x,A,b\n0.1,2,8\n0.2,,3\n0.3,crashed,1\n")
    statuses = [trial.status for trial in study_of("ab", warm_start=tmp_path / "own.csv").trials]
    assert statuses == ["done", "stopped", "failed"]
    with pytest.raises(ValueError, match="`related` instead"):
        study_of("yz", warm_start=tmp_path / "own.csv")


def checked(study, kind, size, measure):
    """Runs a check by hand."""
    engine = study._engine
    begun = _begin(engine, Order(kind, size))
    while engine.snapshot().checks.open():
        run(study, measure=measure)
    return engine.snapshot().checks.result(begun)


@pytest.mark.parametrize(("kind", "size"), [(Kind.CONFIRM, 3), (Kind.SIMPLIFY, 8)])
def test_a_check_gives_each_workloads_gain(kind, size):
    noise = (0.001 * math.sin(2 * count) for count in range(99))

    def trade(params, name):
        return (0.1 + params["x"] if name == "a" else 10 - params["x"]) + next(noise)

    study = study_of("ab")
    study.enqueue({"x": 0})
    run(study, 2, trade)
    result = checked(study, kind, size, trade)
    for name, gain in {"a": 0.5, "b": -0.5}.items():
        assert gain - 0.02 < result.workloads[name].low < result.workloads[name].high < gain + 0.02
    assert "worse than the defaults on b (" in str(result)


def test_confirm_refutes_a_breach_of_each_that_the_noise_of_the_search_hid():
    study = study_of("ab", each="<= 1.02 * default")
    for noise in (0.97, 1, 1.03):
        run(study, measure=lambda *_, noise=noise: noise)
    winner = {"a": 0.5, "b": 1.05}
    study.add({"x": 0}, winner)
    result = checked(study, Kind.CONFIRM, 2, lambda p, name: 1 if p["x"] else winner[name])
    assert result.refuted.startswith("on b it breaks")
    assert study.best.params == {"x": 0.5}


def test_the_commands_hand_out_and_take_workloads(tmp_path, capsys):
    study = study_of("ab", path=tmp_path)
    by_hand.ask(tmp_path, 1)
    assert json.loads(capsys.readouterr().out)["workload"] == "a"
    by_hand.tell(tmp_path, 0, "2", "a")
    by_hand.workload(tmp_path, 0)
    assert capsys.readouterr().out == "b\nb\n"
    by_hand.tell(tmp_path, 0, "2", "b")
    by_hand.workload(tmp_path, 0)
    assert (*capsys.readouterr(), study.best.value) == ("", "trial 0: 2.0\n", 2)


def test_the_repeats_of_the_parts_make_those_of_the_trial():
    engine = study_of("ab", aggregate="mean")._engine
    trial = engine.ask()
    for name, values in {"a": (1, 3), "b": (10, 30)}.items():
        outcome = averaged(engine.problem.goal, list(map(Outcome, values)))
        trial = engine.tell_part(trial.id, name, outcome)
    assert (trial.value, trial.repeats) == (11, ({"value": 5.5}, {"value": 16.5}))
    assert trial.parts["b"].repeats == ({"value": 10}, {"value": 30})


def test_a_study_that_is_reopened_for_each_trial_runs_the_same_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.optimizers.races._LATEST", 2)

    def uneven(params, name):
        return 2 + math.sin(SIZES[name] * params["x"]) / 9 + params["x"]

    study = study_of(each="<= 1.3 * default")
    reopened = [run(study_of(path=tmp_path, each="<= 1.3 * default"), 1, uneven) for _ in range(12)]
    assert run(study, 12, uneven) == [call for calls in reopened for call in calls]
    assert "stopped" in [trial.status for trial in study.trials[:-2]]
    assert study._engine.snapshot().request().done.all()
