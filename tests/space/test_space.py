import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import seeded
from orchestrator import Choice, Float, Int, SpaceExhausted
from orchestrator.space.space import Space

OPTIMIZERS = ["auto", "add_gp_ucb", "gp_ucb", "gp_ei", "direct", "random"]
MIXED = {
    "rate": Float(1e-8, 0.3, log=True),
    "same": Float(2, 2),
    "batch": Int(10, 100, step=25),
    "big": Int(1, 10**6, log=True),
    "tenth": Float(0, 1, step=0.1),
    "nesterov": Choice([True, False], when={"solver": "sgd"}),
    "solver": Choice(["adam", "sgd", None, 1, True]),
    "damping": Float(0, 1, size=2, when={"nesterov": True}),
}


def loss(params):
    return math.log(params["rate"]) + params["batch"] / 9 - 9 * params.get("nesterov", 0)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_optimizer_keeps_to_a_mixed_space(optimizer):
    study = seeded(MIXED, optimizer=optimizer)
    study.optimize(loss, trials=20)
    assert len({trial.params_json for trial in study.trials if trial.status == "done"}) == 20
    for trial in study.trials:
        params = trial.params
        assert 1e-8 <= params["rate"] <= 0.3 and params["same"] == 2
        assert params["batch"] in (10, 35, 60, 85) and type(params["big"]) is int
        assert params["tenth"] in [i / 10 for i in range(11)]
        assert ("nesterov" in params) == (params["solver"] == "sgd")
        assert ("damping" in params) == (params.get("nesterov") is True)


finite = st.floats(allow_nan=False, allow_infinity=False)
units = st.sampled_from([0.0, 1e-17, 1 - 1e-16, 1.0]) | st.floats(0, 1)


@given(st.tuples(finite, finite).map(sorted), st.booleans(), units)
def test_a_float_never_leaves_its_bounds(bounds, log, unit):
    space = Space({"x": Float(*bounds, log=log and bounds[0] > 0)})
    params = space.decode(np.array([unit]))
    assert bounds[0] <= params["x"] <= bounds[1]
    assert 0 <= space.encode(params)[0] <= 1


@given(st.integers(1, 2**62), st.integers(0, 10**9), st.integers(1, 1000), st.booleans(), units)
def test_an_int_stays_on_its_grid(low, width, step, log, unit):
    space = Space({"n": Int(low, low + width, step=step, log=log)})
    assert space.decode(np.array([unit]))["n"] in range(low, low + width + 1, step)


@given(st.lists(units, min_size=13, max_size=13))
def test_decoding_an_encoded_point_gives_it_back(point):
    space = Space(MIXED)
    params = space.decode(np.array(point))
    assert space.flatten(space.decode(space.encode(params))) == pytest.approx(space.flatten(params))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_finite_space_is_exhausted_without_a_repeat(optimizer):
    space = {"a": Int(1, 4), "b": Choice(list("wxyz")), "c": Choice([True, False])}
    study = seeded(space, optimizer=optimizer)
    study.optimize(lambda params: params["a"] + params["c"], trials=99)
    assert len({trial.params_json for trial in study.trials}) == len(study.trials) == 32
    with pytest.raises(SpaceExhausted):
        study.ask()


def test_conditions_and_constraints_count_towards_exhaustion():
    space = {"a": Int(0, 10**6), "b": Int(0, 10**6), "c": Choice(list("xyz"), when={"a": [0, 1]})}
    study = seeded(space, constraints=["a + 2 * b < 5"], optimizer="random")
    study.optimize(lambda params: 0, trials=99)
    pairs = [(a, b) for a, b in itertools.product(range(5), repeat=2) if a + 2 * b < 5]
    assert len(study.trials) == sum(3 if a < 2 else 1 for a, _ in pairs)


@pytest.mark.parametrize(
    "parameter",
    [
        Float(2, 1),
        Float(0, 1, log=True),
        Float(0, math.inf),
        Float(0, 1, default=2),
        Float(0, 1, step=0),
        Float(0, 1, size=0),
        Float(0, 1, size=10**9),
        Float(0, 1, size=2, default=[0.5]),
        Float(0, 1, when={"nobody": 1}),
        Float(0, 1, when={"other": "c"}),
        Float(0, 1, when={"faulty": 0}),
        Int(0.5, 3),
        Int(10, 100, step=25, default=20),
        Choice([]),
        Choice("abc"),
        Choice(["a", "a"]),
        Choice([1, 1.0]),
        Choice([{1}, {2}]),
        Choice([1], default=True),
        (0, 1),
    ],
    ids=str,
)
def test_a_bad_parameter_is_refused_by_name(parameter):
    with pytest.raises(ValueError, match="faulty"):
        seeded({"other": Choice(["a", "b"]), "faulty": parameter})


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_defaults_come_first_and_exactly(optimizer):
    space = {
        "rate": Float(1e-5, 1, log=True, default=3e-4),
        "kind": Choice(["a", None, "c"], default=None),
        "w": Int(0, 9, size=2, default=[1, 7]),
        "extra": Float(0, 1, default=0.1, when={"kind": "a"}),
    }
    study = seeded(space, optimizer=optimizer)
    assert study.ask().params_json == '{"rate": 0.0003, "kind": null, "w": [1, 7]}'
    assert study.ask().params_json != study.trials[0].params_json


@pytest.mark.parametrize(
    ("params", "message"),
    [({"a": 5}, "'a'.*outside"), ({}, "'a' has no value"), ({"a": 0, "b": 0}, "unknown.*'b'")],
)
def test_add_refuses_what_is_not_in_the_space(params, message):
    study = seeded({"a": Float(0, 1)})
    with pytest.raises(ValueError, match=message):
        study.add(params, 1.0)
    assert study.trials == []
