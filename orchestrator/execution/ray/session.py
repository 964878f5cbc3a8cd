"""Starts or joins Ray."""

import atexit
import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from orchestrator.errors import UserError
from orchestrator.execution.processes import interrupts
from orchestrator.execution.processes.will import Will
from orchestrator.execution.ray import internals, strays
from orchestrator.execution.ray.join import join
from orchestrator.execution.settings import RayMode, RaySettings
from orchestrator.secrecy import variables

_LOCAL_CONFIG = {
    "worker_niceness": 0,  # at Ray's 15, a busy machine starves the study
    # At Ray's one second, most suggestions would wait for new workers to import Numba.
    "idle_worker_killing_time_threshold_ms": 600_000,
}


def _keep_token_somewhere_writable() -> None:
    """A local Ray makes its token in the home, and does not start if that is read-only."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises if there is none)
    if os.access(home, os.W_OK) or os.access(f"{home}/.ray/auth_token", os.R_OK):
        return
    descriptor, file = tempfile.mkstemp(prefix="addbo-ray-token-")  # only its owner can read it
    atexit.register(Path(file).unlink, missing_ok=True)
    with os.fdopen(descriptor, "w") as stream:
        stream.write(secrets.token_hex(32))
    os.environ["RAY_AUTH_TOKEN_PATH"] = file


def _start(cpus: int | None) -> None:
    try:
        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _system_config=dict(_LOCAL_CONFIG),
        )
    except Exception as error:  # a start that times out raises a bare one
        reason = str(error).strip().partition("\n")[0][:300]
        raise UserError(f"Ray did not start: {reason}\nTry again, or use ray=none") from None


def _start_local(cpus: int | None, stack: ExitStack) -> None:
    """Starts a Ray that uses loopback alone, and leaves no process behind if we are killed."""
    _keep_token_somewhere_writable()
    stack.enter_context(internals.on_loopback())
    # Half a start-up would leave processes behind, so an interrupt waits for its end.
    with interrupts.deferred(), internals.without_dashboard(), internals.without_monitors():
        _start(cpus)
        agents = map(str, internals.agents())
        will = Will([sys.executable, "-P", strays.__file__, internals.raylet_socket(), *agents])
        stack.callback(will.revoke)


@contextmanager
def connected(settings: RaySettings, root: Path | None = None) -> Iterator[None]:
    """Ray runs inside this block. One that is running already is used as it is.

    `root` holds the user's files, which a cluster's workers need. A local Ray uses loopback alone.
    """
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        stack.enter_context(internals.keeping_our_signals())
        if settings.mode is RayMode.CLUSTER:
            address, runtime_env = variables.resolved(
                [settings.address, settings.environment(root)]
            )
            join(address, runtime_env)
        else:
            _start_local(settings.cpus, stack)
        try:
            yield
        except ray.exceptions.RayError as error:
            last = str(error).strip().splitlines()[-1]
            raise UserError(f"Ray failed: {last}\nNothing is lost: resume the study") from None
