import ipaddress
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import ray
from ray._private.node import Node

from helpers import ADDBO, trials_in, until
from orchestrator.execution.ray import internals, session
from orchestrator.execution.settings import RaySettings


def test_rays_private_parts_still_do_what_we_rely_on():
    """The dashboard asks the cloud metadata addresses, so notice before it could ever start."""
    assert "start_api_server" in Node.start_head_processes.__code__.co_names
    handler = signal.getsignal(signal.SIGTERM)
    with session.connected(RaySettings(cpus=1)):
        node = ray._private.worker._global_node
        assert "raylet" in node.all_processes and "dashboard" not in node.all_processes
        assert node.node_ip_address == "127.0.0.1"
        assert signal.getsignal(signal.SIGTERM) == handler
        assert len(internals.agents()) == 2 and internals.hopeless_requests() == []
        until(lambda: internals.can_grow() is False)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_default_run_touches_only_loopback():
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,bind,sendto"]
    subprocess.run([*trace, ADDBO, "run", "budget.trials=12", "out=s"], check=True)
    assert len(trials_in("s", "done")) == 12 and Path("mlflow.db").exists()
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("trace").read_text())
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses and all(address.is_loopback for address in addresses), addresses
