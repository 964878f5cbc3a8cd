"""Starts or joins Ray."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import psutil
import ray
from ray._private import node, ray_constants

from orchestrator import interrupts
from orchestrator.cluster.fan_out import RayFanOut
from orchestrator.cluster.settings import Needs, RaySettings
from orchestrator.cluster.trials import RayTrials, check_fit
from orchestrator.objective.evaluator import Evaluator
from orchestrator.objective.process import kill_when_we_die

_LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # at 0, on Linux too, a node is 127.0.0.1


@contextmanager
def connected(settings: RaySettings) -> Iterator[None]:
    """Ray runs inside this block. One that the caller has started is used as it is."""
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        with interrupts.deferred():  # half a start-up would leave processes behind
            _start_local(settings, stack)
        yield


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
    with (
        patch.object(node.Node, "start_api_server"),
        patch.object(ray._private.utils, "set_sigterm_handler"),
    ):
        ray.init(
            address="local",
            num_cpus=settings.cpus,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    # If this process is killed, the raylet's agents would outlive it by a minute. This ends them.
    (raylet,) = ray._private.worker.global_worker.node.all_processes["raylet"]
    family = psutil.Process(raylet.process.pid).children()
    agents = [child.pid for child in family if "agent" in str(child.cmdline()[:3]).lower()]
    stack.callback(kill_when_we_die(agents))


@contextmanager
def on_ray(
    evaluator: Evaluator,
    parallel: int,
    settings: RaySettings = RaySettings(),  # noqa: B008
    needs: Needs = Needs(),  # noqa: B008
) -> Iterator[tuple[RayTrials, RayFanOut]]:
    """The means to run a study's trials and its maths as Ray tasks."""
    with connected(settings):
        check_fit(needs, parallel)
        yield RayTrials(evaluator, needs), RayFanOut(settings.pack)
