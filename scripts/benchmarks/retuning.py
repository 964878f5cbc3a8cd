"""How many trials a related study saves on a real program: gcc's kernel, on a second input."""

import json
import re
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import ADDBO, Figures
from orchestrator import Study

_RECIPE = Path(__file__).parents[2] / "examples/gcc"
_SECOND_INPUT = ["30", "1500", "3000", "40000"]  # small matrices, few distances, more Collatz
_KERNEL_ALONE = [  # the recipe has more programs
    "task.workloads=null",
    "task.setup=[gcc,-O2,'{flags}',kernel.c,-lm,-o,'{trial_dir}/kernel']",
    "task.command=['{trial_dir}/kernel']",
    "task.teardown=[rm,-f,'{trial_dir}/kernel']",
]
_TRIALS = 60
_SEEDS = 1, 2, 3  # the source has seed 0
_ROUNDS = 30  # of measuring again
_MARGIN = 1.05  # a time within this factor of the target has reached it

Leaders = dict[int, Path]  # the programs that were a study's best so far, by their count of trials


def _tune(out: Path, *overrides: str) -> None:
    options = [f"out={out}", f"budget.trials={_TRIALS}", "mlflow.enabled=false", *overrides]
    command = [*ADDBO, "run", str(_RECIPE / "study.yaml"), *_KERNEL_ALONE, *options]
    subprocess.run(command, check=True, capture_output=True)


def _rebuilt(trial_folder: Path) -> Path:
    """The recipe deletes each trial's program, and keeps the command that built it."""
    lines = (trial_folder / "command.sh").read_text().splitlines()
    build = next(line for line in lines if line.startswith("gcc "))
    subprocess.run(shlex.split(build), cwd=_RECIPE, check=True, capture_output=True)
    return trial_folder / "kernel"


def _leaders(out: Path) -> Leaders:
    leaders = {}
    least = np.inf
    for trial in Study.open(out).trials:
        if trial.feasible and trial.value is not None and trial.value < least:
            least = trial.value
            leaders[trial.id + 1] = _rebuilt(out / "trials" / str(trial.id))
    return leaders


def _milliseconds(programs: Collection[Path]) -> dict[Path, float]:
    """The lower quartile of each one's CPU times. They take turns, so that all meet one load."""
    times: dict[Path, list[float]] = defaultdict(list)
    for _ in range(_ROUNDS):
        for program in programs:
            printed = subprocess.check_output([program, *_SECOND_INPUT], text=True)
            times[program] += map(float, re.findall(r"milliseconds: (.+)", printed))
    return {program: float(np.quantile(times[program], 0.25)) for program in programs}


def _compared(seed: int, studies: dict[str, Leaders]) -> Figures:
    """A trial's own time may be luck, so only new measurements count. Infinity means never."""
    times = _milliseconds([path for leaders in studies.values() for path in leaders.values()])
    finals = {name: times[leaders[max(leaders)]] for name, leaders in studies.items()}
    target = _MARGIN * finals["cold"]
    yield f"Seed {seed}: milliseconds at the defaults", times[studies["cold"][1]]
    for name, leaders in studies.items():
        reached = [count for count, program in leaders.items() if times[program] <= target]
        yield f"  {name}: milliseconds after {_TRIALS} trials", finals[name]
        yield f"  {name}: trials to reach the cold study's result", min(reached, default=np.inf)


def gcc_again() -> Figures:
    second = f"task.command={json.dumps(['{trial_dir}/kernel', *_SECOND_INPUT])}"
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        _tune(source)
        for seed in _SEEDS:
            studies = {}
            for name, sources in [("cold", "[]"), ("related", f"[{source}]")]:
                out = Path(scratch, f"{name}-{seed}")
                _tune(out, second, f"seed={seed}", f"related={sources}")
                studies[name] = _leaders(out)
            yield from _compared(seed, studies)
