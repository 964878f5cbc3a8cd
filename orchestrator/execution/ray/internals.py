"""Every use of Ray's private parts, each with its reason.

Ray offers no public way to do these. A test of each fails when a release of Ray changes it.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import psutil
from ray._private import node, ray_constants, utils, worker
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated import autoscaler_pb2

_LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # at 0, on Linux too, a node is 127.0.0.1
_NO_AUTOSCALER = b"addbo:no-autoscaler"  # a key in the store that all of a Ray's processes share


@contextmanager
def _replaced(owner: Any, name: str, stand_in: Any) -> Iterator[None]:
    original = getattr(owner, name)  # an error if it has gone, rather than a silent no-op
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)


def keeping_our_signals() -> AbstractContextManager[None]:
    """Ray's SIGTERM handler exits at once, which would skip the record of how a run ended."""
    return _replaced(utils, "set_sigterm_handler", lambda handler: None)


def without_dashboard() -> AbstractContextManager[None]:
    """Its process asks the cloud metadata addresses where it is, even if it is not included."""
    return _replaced(node.Node, "start_api_server", lambda *_, **__: None)


@contextmanager
def without_monitors() -> Iterator[None]:
    """Starts a Ray without two Python processes that a local one has no use for.

    One would relay the workers' logs. The other is the autoscaler, whose word `can_grow` would
    wait for, so a mark takes its place.
    """
    with (
        _replaced(node.Node, "start_log_monitor", lambda *_, **__: None),
        _replaced(node.Node, "start_monitor", lambda *_, **__: None),
    ):
        yield
    _gcs().internal_kv_put(_NO_AUTOSCALER, b"1", True, None)


@contextmanager
def on_loopback() -> Iterator[None]:
    """Keeps Ray on 127.0.0.1. Otherwise it finds its address by aiming a socket at a public one.

    Ray reads the switch when it is imported, which may have happened already.
    """
    with ExitStack() as stack:
        if _LOOPBACK_SWITCH not in os.environ:
            os.environ[_LOOPBACK_SWITCH] = "0"
            stack.callback(os.environ.pop, _LOOPBACK_SWITCH)
            stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        yield


def agents() -> list[int]:
    """A local raylet's helper processes, which outlive a killed driver by a minute."""
    (raylet,) = worker.global_worker.node.all_processes["raylet"]
    family = psutil.Process(raylet.process.pid).children()
    return [child.pid for child in family if "agent" in str(child.cmdline()[:3]).lower()]


def raylet_socket() -> str:
    """It is in the arguments of this Ray's workers, and of no other's."""
    return str(worker.global_worker.node.raylet_socket_name)


def _gcs() -> Any:
    return vars(worker.global_worker)["gcs_client"]


def _status() -> Any:
    reply = vars(autoscaler_pb2)["GetClusterStatusReply"]
    return reply.FromString(_gcs().get_cluster_status(timeout_s=30))


def can_grow() -> bool | None:
    """Whether an autoscaler can add nodes. None until the older one has first spoken.

    Both also watch a plain cluster. There the newer one finds no instance behind any node, and the
    older one names each node's type after the node.
    """
    if _gcs().internal_kv_get(_NO_AUTOSCALER, None):
        return False
    if is_autoscaler_v2():
        return any(node.instance_id for node in _status().cluster_resource_state.node_states)
    status = _gcs().internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS.encode(), None)
    kinds = json.loads(status or "{}").get("autoscaler_report", {}).get("active_nodes")
    if not kinds:
        return None
    return any(not kind.startswith("node_") for kind in kinds)


def hopeless_requests() -> list[dict[str, float]]:
    """The waiting tasks' needs for which the newer autoscaler can add no node."""
    requests = _status().autoscaling_state.infeasible_resource_requests
    return [dict(request.resources_bundle) for request in requests]
