import enum
from fractions import Fraction

import numpy as np
import pytest

from helpers import addbo, seeded
from orchestrator import Choice, Float, Int, Study

MB = 2**20
SERVER = {
    "work_mem": {"int": ["1MB", "8GB"], "log": True, "default": "4MB"},
    "connections": {"pow2": [8, 1000], "default": 64},
    "delay": Float("10ms", "2s"),
    "level": {"ordered": ["low", "mid", "high", "max"]},
    "workers": Int(1, 64, log=True, special=-1, default=-1),
    "cache": Float(0, 1, special="auto"),
    "jit": {"bool": True, "when": {"workers": -1}},
}


def tuned_server(optimizer, trials):
    """More memory is better, up to the limit of 2**34 bytes, and so is the automatic cache."""

    def loss(params):
        penalty = 0 if params["cache"] == "auto" else 1
        return penalty - np.log2(params["work_mem"] * params["connections"])

    study = seeded(SERVER, constraints="work_mem * connections <= 16GB", optimizer=optimizer)
    study.optimize(loss, trials=trials)
    return study


def assert_real_settings(tried):
    first = tried[0]
    assert (first["work_mem"], first["workers"], first["jit"]) == (4 * MB, -1, True)
    for params in tried:
        assert params["work_mem"] % MB == 0
        assert params["work_mem"] * params["connections"] <= 16 * 2**30
        assert params["connections"] in (8, 16, 32, 64, 128, 256, 512)
        assert params["delay"] == round(params["delay"], 3)
        assert params["workers"] == -1 or 1 <= params["workers"] <= 64
        assert ("jit" in params) == (params["workers"] == -1)
        assert params["cache"] == "auto" or 0 <= params["cache"] <= 1


def test_random_settings_are_real_and_reach_special_values_and_a_limit_on_a_product():
    tried = [trial.params for trial in tuned_server("random", trials=50).trials]
    assert_real_settings(tried)
    drawn = tried[1:]
    assert {params["cache"] == "auto" for params in drawn} == {True, False}
    assert {params["workers"] == -1 for params in drawn} == {True, False}
    memory = [params["work_mem"] * params["connections"] for params in drawn]
    assert min(memory) < 2**29
    assert max(memory) > 2**33


def test_auto_finds_the_best_real_setting_at_a_limit_on_a_product():
    study = tuned_server("auto", trials=50)
    assert_real_settings([trial.params for trial in study.trials])
    assert study.best.value < -33.5
    assert study.best.params["cache"] == "auto"


def test_a_finite_space_includes_its_special_value():
    study = seeded({"n": Int(1, 3, special=0)})
    study.optimize(lambda params: params["n"], trials=9)
    assert sorted(trial.params["n"] for trial in study.trials) == [0, 1, 2, 3]


def test_structured_options_arrive_as_given():
    options = [(64, 64), [64, 64], ((1,), "-a"), {"k": None, 2: [True]}, (), "-x"]
    study = seeded({"o": Choice(options, default=(64, 64))}, path="s")
    study.optimize(lambda p: len(repr(p["o"])), trials=6)
    assert sorted(repr(t.params["o"]) for t in Study.open("s").trials) == sorted(map(repr, options))
    study.enqueue({"o": ((1,), "-a")})
    assert study.ask().params["o"] == ((1,), "-a")
    assert addbo("best", "s", "--as-overrides").stdout == "o=[]\n"
    assert ",'-x," in addbo("export", "s").stdout
    assert ",-x," in addbo("export", "s", "--raw").stdout


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        (Choice([enum.IntEnum("Size", "small").small]), "Size.small.*cannot be stored"),
        (Choice([Fraction(1, 3)]), "Fraction.*cannot be stored"),
        (Choice([np.arange(2)]), "array.*cannot be stored"),
        (Int("1MB", "2s"), "units of one kind"),
        (Int("512m", "2g"), "units of one kind"),
        (Int("1w", "2w"), "the units are"),
        (Int(1, 9, special=5), "outside the range"),
        ({"pow2": [5, 7]}, "no power of two"),
    ],
)
def test_what_could_not_arrive_is_refused_by_name(parameter, message):
    with pytest.raises(ValueError, match=f"'p'.*{message}"):
        seeded({"p": parameter})


def test_a_unit_in_a_constraint_needs_a_parameter_with_one():
    with pytest.raises(ValueError, match="16GB has a unit, but none"):
        seeded({"mb": Int(1, 9)}, constraints=["mb <= 16GB"])
