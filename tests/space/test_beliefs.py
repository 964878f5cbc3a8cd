"""`likely`: how it is written, and where it lies in the cube."""

import json

import numpy as np
import pytest

from orchestrator import Choice, Float, Int
from orchestrator.errors import UserError
from orchestrator.space.beliefs import belief_text, is_likely
from orchestrator.space.space import Space
from orchestrator.space.spec import with_beliefs

BELIEFS = [
    (Float(1e-4, 1, log=True, likely=(0.02, 0.1)), "0.02 to 0.1"),
    (Float(0, 1, step=0.1, likely=(0.3, 0.7)), "0.3 to 0.7"),
    (Float(0, 1, likely=[(0, 0.1), (0.5, 1)]), "0 to 0.1 or 0.5 to 1"),
    (Float("10ms", "2s", likely=("0.5s", "1s")), "500ms to 1000ms"),
    (Int(1, 64, log=True, likely=1), "1"),
    (Int(1, 64, log=True, likely=np.array([2, 8])), "2 to 8"),
    (Int(0, 105, step=10, likely=(15, 105)), "15 to 105"),
    (Int("1GB", "8GB", likely="2GB"), "2GB"),
    (Int(1, 9, special=-1, likely=-1), "-1"),
    (Int(1, 9, special=None, likely=None), "null"),
    (Int(1, 9, special="auto", likely=["auto", [1, 3]]), "auto or 1 to 3"),
    (Int(2**60, 2**60 + 9, likely=(2**60 + 1, 2**60 + 2)), f"{2**60 + 1} to {2**60 + 2}"),
    (Choice([True, False], likely=False), "false"),
    (Choice(list("abcde"), ordered=True, likely=["e", "a", "b"]), "a or b or e"),
    ({"pow2": [1, 64], "likely": [4, 16]}, "4 or 8 or 16"),
    ({"pow2": ["1MB", "64MB"], "likely": "8MB"}, "8MB"),
]


@pytest.mark.parametrize(("given", "text"), BELIEFS)
def test_the_intervals_hold_exactly_the_points_whose_values_are_likely(given, text):
    space = Space({"other": Choice(list("abc")), "x": given})
    parameter = space.parameters["x"]
    assert belief_text(parameter) == text
    assert list(space.likely) == [1]
    lows, highs = space.likely[1].T
    assert (lows[1:] > highs[:-1]).all()
    for z in np.random.default_rng(0).random(200):
        value = space.decode(np.array([1, 0, 0, z]))["x"]
        assert is_likely(parameter, value) == ((lows <= z) & (z <= highs)).any()

    stored = json.loads(json.dumps(with_beliefs(space.spec(), space.beliefs)))
    assert Space(stored).parameters == space.parameters
    assert "likely" not in json.dumps(space.spec())


@pytest.mark.parametrize(
    ("options", "likely", "marked"),
    [
        (["a", "b", "c"], ["c", "a"], [True, False, True]),
        (["ab", "a", "b"], "ab", [True, False, False]),
        ([None, 1, True], None, [True, False, False]),
        ([None, 1, True], True, [False, False, True]),
        ([1, 2, (1, 2)], (1, 2), [False, False, True]),
        ([1, 2, (1, 2)], [1, 2], [True, True, False]),
        ([(1,), (2,), (1, 2)], [(1,), (1, 2)], [True, False, True]),
    ],
)
def test_a_one_hot_axis_marks_its_likely_options(options, likely, marked):
    space = Space({"x": Choice(options, likely=likely)})
    assert space.likely[0].tolist() == marked
    stored = json.loads(json.dumps(with_beliefs(space.spec(), space.beliefs)))
    assert Space(stored).likely[0].tolist() == marked


def test_one_belief_holds_for_each_entry_of_a_vector_and_none_is_no_belief():
    space = Space({"x": Float(0, 1, likely=None), "w": Float(0, 10, size=2, likely=(2, 5))})
    assert {axis: cells.tolist() for axis, cells in space.likely.items()} == {
        1: [[0.2, 0.5]],
        2: [[0.2, 0.5]],
    }


def test_a_belief_follows_a_range_that_constraints_have_shrunk():
    space = Space({"x": Float(0, 10, likely=(2, 8)), "n": Int(0, 9, likely=9)}, ["x + n <= 4"])
    assert space.likely[0].tolist() == [[0.5, 1]]
    assert space.likely[1].tolist() == [[0.8, 1]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Float(0, 1, likely=(0.5, 2)), r"2 is outside \[0.0, 1.0\]"),
        (Float(0, 1, likely=(0.5, 0.2)), "the lower end 0.5 is above the upper end 0.2"),
        (Float(0, 1, likely=()), "it is empty"),
        (Float(0, 1, likely=(0.1, 0.2, 0.3)), r"give \(low, high\) or one value"),
        (Float(0, 1, likely="high"), "an end must be a finite number"),
        (Float(0, 1, likely=(0, float("nan"))), "an end must be a finite number"),
        (Float(0, 1, likely=True), "an end must be a finite number"),
        (Float(0, 9, likely="2s"), "2s has a unit, but the bounds have none"),
        (Int("0B", "8GB", likely="2s"), "2s and the bounds need units of one kind"),
        (Int("1GB", "8GB", likely="9GB"), r"9GB is outside \[1GB, 8GB\]"),
        (Int(0, 50, step=10, likely=(11, 19)), r"\[11, 19\] has none of its values"),
        (Int(1, 9, special=-1, likely=(-1, 3)), "the special value -1 is no end of a range"),
        (Choice(["a", "b"], likely=["a", "c"]), "'c' is not one of"),
        (Choice(["a", "b"], likely=[]), "it is empty"),
        ({"pow2": [1, 64], "likely": [4, 100]}, r"100 is outside \[1, 64\]"),
        ({"pow2": [1, 64], "likely": [16, 4]}, "there is no power of two from 16 to 4"),
    ],
)
def test_a_bad_belief_is_refused_by_name(given, message):
    with pytest.raises(UserError, match=f"parameter 'x': bad `likely`: {message}"):
        Space({"x": given})
