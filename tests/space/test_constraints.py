from functools import cache
from pathlib import Path

import numpy as np
import pytest

from helpers import seeded
from orchestrator import Choice, Float, Int
from orchestrator.space.feasible import project
from orchestrator.space.space import Space

CASES = {
    "tiny": ({"w": Float(0, 1, size=30)}, ["sum(w) <= 1e-6"], lambda p: sum(p["w"]) <= 1e-6),
    "thin": (
        {"w": Float(0, 1, size=8)},
        ["3.99999 <= sum(w) <= 4", "w[0] > w[1]"],
        lambda p: 3.99999 <= sum(p["w"]) <= 4 and p["w"][0] > p["w"][1],
    ),
    "equal": ({"w": Float(0, 1, size=9)}, ["sum(w) == 1"], lambda p: abs(sum(p["w"]) - 1) < 1e-9),
    "mixed": (
        {"buf": Int(128, 32768, log=True), "n": Int(16, 256, step=16), "k": Choice([8, 64, 512])},
        ["buf + 100 * n <= 4800", "2 * (k - n) >= buf / 4"],
        lambda p: p["buf"] + 100 * p["n"] <= 4800 and 2 * (p["k"] - p["n"]) >= p["buf"] / 4,
    ),
    "whole": (
        {"n": Int(0, 99, size=6)},
        ["7 * n[0] + 11 * n[1] + 13 * n[2] == 1000 - n[3]"],
        lambda p: p["n"][:4] @ [7, 11, 13, 1] == 1000,
    ),
    "names": (
        dict.fromkeys(["db.cache-mb", "db", "lambda", "größe (kB)", "1"], Float(1e-3, 9, log=True)),
        ["db.cache-mb - db + lambda + größe (kB) + `1` <= 1"],
        lambda p: sum(p.values()) - 2 * p["db"] <= 1,
    ),
}


def weighted_sum(params):
    """It is greatest beyond the constraints, so an optimiser presses against them."""
    values = np.hstack(list(params.values()))
    return float(values @ np.arange(1, len(values) + 1))


@cache
def feasible_settings(case):
    """Enough of them to end an optimiser's start-up."""
    parameters, constraints, _ = CASES[case]
    space = Space(parameters, constraints)
    starts = np.random.default_rng(1).random((8, space.domain.dim))
    return [space.decode(project(space.domain, start)) for start in starts]


@pytest.mark.parametrize("optimizer", ["auto", "add_gp_ucb", "random"])
@pytest.mark.parametrize("case", CASES)
def test_every_proposal_is_feasible_and_new(case, optimizer):
    space, constraints, holds = CASES[case]
    study = seeded(space, constraints=constraints, optimizer=optimizer, direction="maximize")

    def check_next_proposal():
        earlier = {trial.params_json for trial in study.trials}
        trial = study.ask()
        assert holds(trial.params)
        assert trial.params_json not in earlier
        study.tell(trial.id, weighted_sum(trial.params))

    for _ in range(2):  # from the start-up design
        check_next_proposal()
    for params in feasible_settings(case):
        study.add(params, weighted_sum(params))
    for _ in range(4):  # from the model
        check_next_proposal()


def test_auto_finds_an_optimum_on_a_constraint():
    study = seeded({"w": Float(0, 1, size=10)}, constraints=["sum(w) <= 2"])
    study.optimize(lambda params: ((params["w"] - 0.6) ** 2).sum(), trials=60)
    assert study.best.value == pytest.approx(1.6, abs=0.01)


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("a + n <= -1", "no point satisfies"),
        ("2 * n == 3", "no point satisfies"),
        ("a <= 0.1", "defaults break"),
        ("a * n == 1", "== takes no product"),
        ("a / n <= 1", "only sums and products"),
        ("a + n", "needs one of"),
        ("a = 1", "write it like"),
        ("a != 1", "only <="),
        ("aa <= 1", "Did you mean 'a'"),
        ("kind <= 1", "not a number"),
        ("extra <= 1", "does not always exist"),
        ("open('made', 'w') <= 1", "only sums and products"),
    ],
)
def test_a_bad_constraint_is_explained_at_the_start(constraint, message):
    space = {"a": Float(0, 1, default=0.5), "n": Int(0, 5), "kind": Choice(["x", "y"])}
    with pytest.raises(ValueError, match=message):
        seeded(space | {"extra": Float(0, 1, when={"kind": "x"})}, constraints=[constraint])
    assert not Path("made").exists()


def test_direct_says_that_it_takes_none():
    with pytest.raises(ValueError, match="'direct' cannot take constraints"):
        seeded({"a": Float(0, 1)}, constraints=["a <= 0.5"], optimizer="direct")


def test_the_other_parameters_make_room_for_a_default():
    space = {"a": Int(0, 100, default=80), "b": Int(0, 100), "c": Float(0, 100)}
    first = seeded(space, constraints=["a + b + c <= 100"]).ask().params
    assert first["a"] == 80 and first["b"] + first["c"] <= 20


def test_a_strict_constraint_in_mixed_units():
    space = {"share": Float(0, 1), "bytes": Int(1, 2**33)}
    first = seeded(space, constraints=["share + bytes / 8589934592 < 1"]).ask().params
    assert 0.9 < first["share"] + first["bytes"] / 2**33 < 1


def test_random_points_leave_the_faces_of_a_thin_region():
    study = seeded({"w": Float(0, 1, size=12)}, constraints=["sum(w) <= 1"], optimizer="random")
    assert all(sum(study.ask().params["w"] == 0) < 3 for _ in range(5))
