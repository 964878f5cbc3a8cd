"""Uses every Python name and argument of release 0.1.0."""

from dataclasses import asdict, replace

from orchestrator import GPEI, GPUCB, AddGPUCB, Auto, Choice, Float, Int, SpaceExhausted, Study, Trial
from orchestrator.optimizers import Direct, Random

space = {
    "rate": Float(low=1e-5, high=1e-1, log=True, default=1e-3),
    "share": Float(0, 1, step=0.25),
    "n": Int(low=1, high=9, step=2, log=False),
    "kind": Choice(options=["a", None]),
    "w": Float(0, 1, size=2, when={"kind": "a"}),
}
paper = {"kernel": "matern", "nu": 1.5, "initial": 3, "cycle": 5, "evaluations": 50}
bound = {"beta": "finite_theorem", "delta": 0.2, "domain_size": 100}
for optimizer in [
    GPEI(**paper),
    GPUCB(**paper, **bound),
    AddGPUCB(groups=[["rate", "n"]], group_size=2, **paper, **bound),
    Direct(),
    Random(),
    {"name": "gp_ei", "initial": 2},
]:
    Study(space, optimizer=optimizer).optimize(lambda params: params["n"], 5)
assert asdict(Auto()) == {"groups": "learn", "group_size": 6} and Auto.name == "auto"

study = Study(
    space=space,
    direction="maximize",
    optimizer=Auto(groups="learn", group_size=2),
    seed=1,
    constraints=["n + share <= 8"],
    metric="score",
    path="mine",
)
study.tell(trial_id=study.ask().id, value={"score": 1, "cost": 2})
study.add(params={"rate": 0.01, "share": 0.5, "n": 3, "kind": None}, value={"score": 50})
study.optimize(
    function=lambda params, trial: {"score": params["n"] + trial.dir.exists()},
    trials=12,
    parallel=2,
    timeout=None,
    ray=False,
    mlflow=False,
)
study = Study.open(path="mine")
first = study.trials[0]
assert first == Trial(0, first.params_json, "done", 1, {"score": 1, "cost": 2}, None)
assert (first.owner, first.iteration, first.partition_id, first.worker) == ("ask", 0, 0, None)
assert first.started <= first.finished and first.notes and replace(first).params["rate"] == 1e-3
assert study.best.value == 50 and isinstance(study.recommended, Trial)
assert {name for group in study.partition for name in group} == set(study.importance)
assert 0 <= study.additive_share <= 1
assert study.figure(name="progress").axes and len(study.to_frame()) == 12
try:
    Study({"n": Int(1, 1)}).optimize(lambda params: 0, 2)
    small = Study({"n": Int(1, 1)})
    small.ask(), small.ask()
except SpaceExhausted:
    print("all is well")
