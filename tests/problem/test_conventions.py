import pytest

from orchestrator import Float, Study
from orchestrator.errors import UserError
from orchestrator.problem.measures import CLOCK, Measured, convert

SPACE = {"x": Float(0, 1)}


def trials_of(*results, repeats=1, **options):
    study, queue = Study(SPACE, optimizer="random", **options), iter(results)
    study.optimize(lambda params: next(queue), trials=len(results) // repeats, repeats=repeats)
    return study.trials


def values_of(*results, **options):
    return [trial.value for trial in trials_of(*results, **options)]


def test_the_first_metric_is_the_studys():
    results = {"loss": 5}, {"skipped": 1}, {"loss": 4, "seconds": 1}, {"loss": 3, "value": 0}, 2
    trials = trials_of(*results, {"loss": "nan", "seconds": 0})
    assert [trial.value for trial in trials] == [5, None, 4, 3, 2, None]
    assert "no entry 'loss'" in trials[1].error and "not a finite number" in trials[5].error


def test_plain_numbers_are_a_metric_too():
    assert values_of(5, {"skipped": 1}, {"value": 4}) == [5, None, 4]


def test_a_plain_number_from_elsewhere_chooses_no_metric():
    study = Study(SPACE)
    study.add({"x": 0}, 5)
    study.tell(study.ask().id, {"loss": 4})
    assert [trial.value for trial in study.trials] == [5, 4]


@pytest.mark.parametrize("loss", ["nan", "-Infinity", "0.3", "N/A", "diverged", None, [0.3]])
def test_no_other_entry_stands_in_for_one_that_went_wrong(loss):
    assert values_of({"loss": 1, "model": "big"}, {"loss": loss, "seconds": 0.01}) == [1, None]
    with pytest.raises(UserError, match="set `metric`"):
        Study(SPACE).add({"x": 0}, {"loss": loss, "seconds": 0.01})


def test_by_hand_another_metric_is_refused_and_can_be_told_again():
    study = Study(SPACE)
    study.tell(study.ask().id, {"loss": 5})
    trial = study.ask()
    with pytest.raises(UserError, match="no entry 'loss'"):
        study.tell(trial.id, {"los": 1})
    with pytest.raises(UserError, match="no entry 'loss'"):
        study.add({"x": 0}, {"los": 1})
    study.tell(trial.id, {"loss": 1, "seconds": 9})
    assert [trial.value for trial in study.trials] == [5, 1]


def test_repeats_keep_to_one_metric():
    more = {"loss": 1, "seconds": 9}, {"loss": 2, "seconds": 9}
    results = {"loss": 5}, {"loss": 7}, {"loss": 5}, {"skipped": 1}, *more
    trials = trials_of(*results, repeats=2)
    assert [trial.value for trial in trials] == [6, None, 1.5]
    assert [each["value"] for each in trials[2].repeats] == [1, 2]


@pytest.mark.parametrize("metric", [None, "lag"])
def test_the_first_unit_is_the_studys(metric):
    printed = (0, ""), (850, "us"), (1.2, "ms"), (3, "MB"), (3, ""), (2, "s")
    trials = trials_of(*({"lag": Measured(*pair)} for pair in printed), metric=metric)
    assert [trial.value for trial in trials] == [0, 850, 1200, None, None, 2e6]
    assert "lag is 3 MB" in trials[3].error and trials[2].metrics == {"lag": 1200}


def test_repeats_are_converted_before_they_are_averaged():
    printed = (1, "ms"), (3000, "us"), (1, "s"), (500, "ms")
    trials = trials_of(*({"lag": Measured(*pair)} for pair in printed), repeats=2)
    assert [trial.value for trial in trials] == [2, 750]
    assert trials[1].repeats == ({"lag": 1000, "value": 1000}, {"lag": 500, "value": 500})


def test_a_limit_is_converted_and_a_metric_that_does_not_count_fails_nothing():
    first = {"tps": 1, "lag": Measured(4, "ms"), "size": Measured(1, "MB")}
    second = {"tps": 2, "lag": Measured(1, "s"), "size": Measured(1, "x")}
    trials = trials_of(first, second, metric="tps", outcome_constraints=["lag <= 5"])
    assert [trial.feasible for trial in trials] == [True, False]
    assert trials[1].attributes == {"size": "1 x"}


@pytest.mark.parametrize(
    ("unit", "wanted", "value"),
    [
        ("s", "ms", 1100),
        ("m", "seconds", 66),
        (CLOCK, "ms", 1100),
        (CLOCK, "", 1.1),
        ("GiB/s", "MB/sec", 1126.4),
        ("Gbits/sec", "Mbits/sec", 1100),
        ("GFLOPS", "MFLOPS", 1100),
        ("us/op", "ns/op", 1100),
        ("s/it", "it/s", None),
        ("Mb", "MB", None),
    ],
)
def test_units_convert(unit, wanted, value):
    assert convert(1.1, unit, wanted) == value
