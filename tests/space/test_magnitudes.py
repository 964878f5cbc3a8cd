"""Large whole numbers and infinity, through every way in and out."""

import json
import math
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest

from helpers import ALONE, addbo, seeded, trials_in, write_study
from orchestrator import Choice, Float, Int
from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.space.options import strict_json

BIG = 2**53


def proposals(space, constraints=(), most=40):
    study = seeded(space, constraints=constraints, optimizer="random")
    found = []
    with suppress(SpaceExhausted):
        while len(found) < most:
            found.append(tuple(study.ask().params.values()))
    return found


def strictly(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.parametrize("low", [BIG, BIG + 1, 2**64 - 2, 10**30, -(10**30)])
def test_a_narrow_range_of_large_numbers_has_every_point(low):
    assert sorted(proposals({"n": Int(low, low + 3)})) == [(low + i,) for i in range(4)]


def test_a_log_scale_a_step_and_a_special_value_stay_exact():
    found = proposals({"n": Int(BIG + 1, BIG + 8, step=3, log=True, special=-1)})
    assert sorted(found) == [(-1,), (BIG + 1,), (BIG + 4,), (BIG + 7,)]


def test_a_vector_of_large_numbers_stays_exact():
    entries = [2**63 + 1, -1]
    study = seeded({"w": Int(-1, 2**64, size=2, default=entries)})
    assert study.ask().params["w"].tolist() == entries


@pytest.mark.parametrize("options", [None, [BIG, BIG + 1, BIG + 3], [1, BIG + 1, BIG + 2]])
@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        (f"a + b <= {BIG + 2}", lambda a, b: a + b <= BIG + 2),
        (f"a + b > {BIG + 2}", lambda a, b: a + b > BIG + 2),
        (f"a + b == {BIG + 3}", lambda a, b: a + b == BIG + 3),
        (f"a * b < {2 * BIG + 3}", lambda a, b: a * b < 2 * BIG + 3),
    ],
)
def test_a_constraint_keeps_exactly_the_points_that_meet_it(options, rule, holds):
    space = {"a": Choice(options) if options else Int(BIG, BIG + 3), "b": Int(0, 3)}
    points = product(options or range(BIG, BIG + 4), range(4))
    assert sorted(proposals(space, [rule])) == [point for point in points if holds(*point)]


def test_a_constraint_on_wide_ranges_is_kept_to_the_last_digit():
    space = {"a": Int(0, 2**60), "b": Int(0, 2**60)}
    assert all(a < b for a, b in proposals(space, ["a < b"], most=15))
    space = {"a": Int(0, 2**60, default=2**59 + 1), "b": Int(0, 2**60, default=2**59)}
    with pytest.raises(UserError, match="defaults"):
        seeded(space, constraints=["a <= b"])


@pytest.mark.parametrize(
    ("space", "constraints", "message"),
    [
        ({"a": Int(0, 2**60)}, [f"a >= {2**60 - 3}"], "Narrow the ranges"),
        ({"a": Int(0, 2**60), "b": Float(0, 1, when={"a": BIG + 1})}, [], "too wide"),
        ({"a": Float(1e16, 1e16 + 8, step=0.5)}, [], "2.0 apart"),
        ({"a": Choice([1, math.inf])}, ["a <= 2"], "not always finite"),
        ({"a": Choice([1, math.nan])}, [], "NaN"),
    ],
)
def test_what_cannot_be_kept_exact_is_refused(space, constraints, message):
    with pytest.raises(UserError, match=message):
        seeded(space, constraints=constraints)


def test_json_for_other_programs_has_infinity_as_a_number():
    value = {"Infinity": [math.inf, -math.inf, 'a "NaN" \\']}
    assert strictly(strict_json(value)) == value


def test_both_survive_a_run_its_outputs_and_a_warm_start():
    code = f"def loss(p):\n    return {10**30 + 3} - p['n'] + (p['clip'] != float('inf')) / 2\n"
    space = {"n": {"int": [10**30, 10**30 + 3]}, "clip": {"choice": [1, math.inf, -math.inf]}}
    file = write_study(code, space=space)
    addbo("run", file, *ALONE, "out=a", "budget.trials=20")
    tried = [trial.params for trial in trials_in("a")]
    assert len(tried) == 12
    best = strictly(addbo("best", "a", "--json").stdout)
    assert best["params"] == {"n": 10**30 + 3, "clip": math.inf}
    addbo("report", "a")
    assert str(10**30 + 3) in Path("a/report.html").read_text()

    Path("a.csv").write_text(addbo("export", "a").stdout)
    addbo("run", file, *ALONE, "out=b", "warm_start=a.csv", "budget.trials=0")
    assert [trial.params for trial in trials_in("b")] == tried

    addbo("run", file, *ALONE, "out=c", "budget.trials=0")
    asked = addbo("ask", "c", "-n", "12").stdout.splitlines()
    assert {strictly(line)["params"]["clip"] for line in asked} == {1, math.inf, -math.inf}
