from contextlib import suppress

import pytest

from orchestrator import Choice, Float, Int, Study
from orchestrator.analysis.outlook import Prospect, more_trials
from orchestrator.analysis.progress import Progress
from orchestrator.errors import SpaceExhausted, UserError

BRANCHED = {"on": Choice([False, True]), "n": Int(1, 3, when={"on": True})}


def is_called_exhausted(study):
    return more_trials(Progress(study._engine.snapshot())).prospect is Prospect.NONE


def test_a_run_of_failures_does_not_exhaust_a_range():
    def crash(params):
        raise MemoryError("the pool is exhausted")

    study = Study({"x": Float(0, 1)}, optimizer="random")
    study.tell(study.ask().id, 1.0)
    with suppress(UserError):
        study.optimize(crash, trials=60)
    assert not is_called_exhausted(study)


@pytest.mark.parametrize(
    ("space", "constraints", "size"),
    [
        ({"n": Int(2**53, 2**53 + 3)}, [], 4),
        ({"n": Int(1, 3, special=-1)}, [], 4),
        ({"a": Int(1, 3), "b": Int(1, 3)}, ["a < b"], 3),
        (BRANCHED, [], 4),
    ],
)
def test_a_finite_space_is_exhausted_by_its_last_point(space, constraints, size):
    study, verdicts = Study(space, constraints=constraints, optimizer="random"), []
    for value in range(size):
        study.tell(study.ask().id, value)
        verdicts.append(is_called_exhausted(study))
    assert verdicts == [False] * (size - 1) + [True]
    with pytest.raises(SpaceExhausted):
        study.ask()


def test_widening_an_exhausted_space_leaves_points_to_try():
    Study({"n": Int(1, 3)}, path="s").optimize(lambda params: params["n"], trials=5)
    assert is_called_exhausted(Study.open("s"))
    assert not is_called_exhausted(Study({"n": Int(2, 4)}, path="s"))


def test_a_range_in_a_branch_is_never_exhausted():
    study = Study(BRANCHED | {"n": Float(0, 1, when={"on": True})}, optimizer="random")
    study.optimize(lambda params: params.get("n", 2), trials=30)
    assert len(study.trials) == 30 and not is_called_exhausted(study)
