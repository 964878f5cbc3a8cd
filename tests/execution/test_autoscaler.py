import os
import re
import tempfile
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from clusters import RAY, cluster
from helpers import ALONE, ROOT, addbo, started, trials_in, until, write_study
from orchestrator.storage.sweep import study_folders

CODE = """
import os, time
from orchestrator.optimizers import Random

def loss(params, trial):
    if os.path.exists(os.environ.get("GATE", "none")):
        open(f"{os.environ['GATE']}-{os.getpid()}", "w").close()
        while os.path.exists(os.environ["GATE"]):
            time.sleep(0.1)
    return float(params["x"].sum())

def node(shared, item):
    import ray
    return ray.get_runtime_context().get_node_id() if ray.is_initialized() else ""

class Where(Random):
    def suggest(self, request):
        found = super().suggest(request)
        found.notes["nodes"] = " ".join(request.fan_out(node, 0, [0, 1]))
        return found
"""


def raylets(nodes):
    return [process for process in nodes.head.family() if process.info["name"] == "raylet"]


def test_a_sweep_scales_from_zero_loses_a_node_and_scales_back():
    write_study(CODE, "project", optimizer="model.Where", budget={"trials": 3})
    sweep = "run", "project/study.yaml", "-m", "seed=0,1"
    addbo(*sweep, *ALONE, "out=steady")
    (gate := Path("gate").absolute()).touch()
    with cluster(head_cpus=0, workers=3) as nodes:
        joining = "ray=cluster", f"ray.address={nodes.address}", "mlflow.enabled=false"
        joining += ("ray.upload=false",)  # fake nodes share a folder, and delete each other's files
        greedy = "run", *joining, "trial.gpus=1", "out=greedy"
        with (
            started(*sweep, *joining, f"+ray.runtime_env.env_vars.GATE={gate}", "out=s") as run,
            started(*greedy) as refused,
        ):
            until(lambda: len(list(Path().glob("gate-*"))) == 2)  # both studies have a node
            trial = psutil.Process(int(next(Path().glob("gate-*")).name[5:]))
            next(parent for parent in trial.parents() if parent.name() == "raylet").kill()
            until(lambda: len(list(Path().glob("gate-*"))) == 3)
            gate.unlink()
            assert run.wait(120) == 0 and "waiting for the autoscaler" in run.output()
            assert refused.wait(60) == 1 and "the autoscaler can add none" in refused.output()
        until(lambda: len(raylets(nodes)) == 1)
    studies = [list(map(trials_in, study_folders(Path(name)))) for name in ("s", "steady")]
    assert studies[0] == studies[1] and len(studies[0]) == 2
    used = {
        node for study in studies[0] for trial in study for node in trial.notes["nodes"].split()
    }
    assert used and not any(node.endswith("00000") for node in used)  # the head's


@pytest.mark.filterwarnings("ignore")
def test_the_docs_commands_start_a_cluster_in_a_fresh_home_and_gpu_trials_share_no_process():
    """But for the worker's line: `ray start` joins no cluster while Ray is held to loopback."""
    block = re.search(r"# A plain cluster\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)
    lines = [line for line in block[1].splitlines() if "on the head" in line]
    write_study(
        "import os\ndef loss(p):\n    return os.getpid()",
        optimizer="random",
        mlflow=False,
        trial={"gpus": 1},
        budget={"trials": 2},
        out="s",
    )
    with tempfile.TemporaryDirectory("", "h", "/tmp", True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or it asks a metadata address
        fresh = {k: v for k, v in os.environ.items() if not k.startswith("RAY_AUTH")} | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "PATH": f"{Path(RAY).parent}:{os.environ['PATH']}",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}',
        }
        with (
            patch.dict(os.environ, fresh, clear=True),
            started("-ec", "\n".join(lines), program="bash") as shell,
        ):
            assert shell.wait(200) == 0, shell.output()
    assert len({trial.value for trial in trials_in("s", "done")}) == 2
