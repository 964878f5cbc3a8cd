"""Starts or joins Ray."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
from ray._private import node, ray_constants

from orchestrator import interrupts
from orchestrator.cluster.calls import check_fit
from orchestrator.cluster.fan_out import RayFanOut
from orchestrator.cluster.join import join
from orchestrator.cluster.settings import Needs, RaySettings
from orchestrator.cluster.trials import RayTrials
from orchestrator.errors import UserError
from orchestrator.objective.evaluator import Evaluator
from orchestrator.objective.process import kill_when_we_die

_LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # at 0, on Linux too, a node is 127.0.0.1


@contextmanager
def connected(settings: RaySettings, root: Path | None = None) -> Iterator[None]:
    """Ray runs inside this block. One that is running already is used as it is.

    `root` holds the user's files, which a cluster's workers need.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        stack.enter_context(patch.object(ray._private.utils, "set_sigterm_handler"))  # keep ours
        if settings.mode == "cluster":
            join(settings.address, settings.environment(root))
        else:
            with interrupts.deferred():  # half a start-up would leave processes behind
                _start_local(settings, stack)
        try:
            yield
        except ray.exceptions.RayError as error:
            last = str(error).strip().splitlines()[-1]
            raise UserError(f"Ray failed: {last}\nNothing is lost: resume the study") from None


def _start_local(settings: RaySettings, stack: ExitStack) -> None:
    """A Ray that uses loopback alone.

    By default Ray finds its address by aiming a socket at a public one, and its dashboard process
    asks the cloud metadata addresses where it is, even with `include_dashboard=False`. There is no
    public switch for the latter, so a test traces the connections.
    """
    if _LOOPBACK_SWITCH not in os.environ:
        os.environ[_LOOPBACK_SWITCH] = "0"
        stack.callback(os.environ.pop, _LOOPBACK_SWITCH)
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
    with patch.object(node.Node, "start_api_server"):
        ray.init(
            address="local",
            num_cpus=settings.cpus,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _system_config={
                "worker_niceness": 0,  # at Ray's 15, a busy machine starves the study
                # At Ray's one second, most suggestions would wait for new workers to import Numba.
                "idle_worker_killing_time_threshold_ms": 600_000,
            },
        )
    # If this process is killed, the raylet's agents would outlive it by a minute. This ends them.
    (raylet,) = ray._private.worker.global_worker.node.all_processes["raylet"]
    family = psutil.Process(raylet.process.pid).children()
    agents = [child.pid for child in family if "agent" in str(child.cmdline()[:3]).lower()]
    stack.callback(kill_when_we_die(agents))


@contextmanager
def on_ray(
    evaluator: Evaluator, parallel: int, needs: Needs | None = None, pack: int = 1, sharers: int = 1
) -> Iterator[tuple[RayTrials, RayFanOut]]:
    """The means to run a study's trials and its maths as tasks, on a local Ray if none runs."""
    with connected(RaySettings()):
        check_fit(needs := needs or Needs(), parallel)
        yield RayTrials(evaluator, needs), RayFanOut(pack, sharers)
