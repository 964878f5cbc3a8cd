"""The studies of `addbo run` are Hydra's jobs."""

import json
import sys
from pathlib import Path

import pytest

from helpers import ALONE, addbo, trials_in, write_study

RECORDER = """
import json
from hydra.experimental.callback import Callback

def record(*words):
    with open("events", "a") as events:
        print(json.dumps(words), file=events)

class Recorder(Callback):
    def on_job_start(self, config, **_):
        record("start", config.seed)

    def on_job_end(self, config, job_return, **_):
        result = job_return._return_value
        told = result["value"] if isinstance(result, dict) else str(result)
        record(job_return.status.name, job_return.cfg.seed, told)

def loss(params):
    record("trial")
    return 7
"""
CALLBACKS = {"callbacks": {"recorder": {"_target_": "model.Recorder"}}}


def events_of(*arguments, ok=True):
    file = write_study(RECORDER, hydra=CALLBACKS, budget={"trials": 1})
    sys.path.append(str(Path.cwd()))  # the command's process inherits it, and finds the callback
    addbo("run", file, *ALONE, *arguments, ok=ok)
    return list(map(json.loads, Path("events").read_text().splitlines()))


def test_callbacks_are_called_around_a_study():
    assert events_of("hydra.run.dir=s") == [["start", 0], ["trial"], ["COMPLETED", 0, 7]]
    assert len(trials_in("s")) == 1


def test_callbacks_are_called_around_each_study_of_a_sweep():
    events = events_of("-m", "seed=1,2", "hydra.sweep.dir=s", "hydra.output_subdir=.hydra")
    assert events[:4] == [["start", 1], ["start", 2], ["trial"], ["trial"]]
    assert events[4:] == [["COMPLETED", 1, 7], ["COMPLETED", 2, 7]]
    assert len(list(Path("s").glob("seed=*/.hydra/overrides.yaml"))) == 2


def test_only_the_study_that_failed_is_a_failed_job():
    functions = "task.function=model.py:loss,model.py:Recorder"
    *_, worked, failed = events_of("-m", functions, "out=s", ok=False)
    assert (worked[0], failed[0]) == ("COMPLETED", "FAILED")
    assert "all 1 trials failed" in failed[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("+hydra.job.env_set.A=1", "hydra.job.env_set"),
        ("-m seed=1,2 hydra.job.chdir=true", "hydra.job.chdir"),
        ("-m seed=1,2 hydra.sweeper.max_batch_size=1", "max_batch_size"),
        ("-m seed=1,2 hydra.sweep.subdir=a", "hydra.sweep.subdir"),
        ("-m seed=1,2 +hydra.launcher.cpus=2", "hydra.launcher.cpus"),
        ("-m seed=1,2 hydra/launcher=basic", "another hydra/launcher"),
        ("-m seed=1,2 hydra/sweeper=addbo", "tunes other apps"),
        ("-m budget.trials=1,2 budget={trials:3}", "both set budget.trials"),
    ],
)
def test_what_could_not_take_effect_is_refused_by_name(arguments, cause):
    done = addbo("run", *arguments.split(), *ALONE, "out=s", ok=False)
    assert cause in done.stderr and not Path("s").exists()
