import ipaddress
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ray._private.node import Node

from helpers import ADDBO, trials_in
from orchestrator.cluster import session
from orchestrator.cluster.settings import RaySettings


def test_the_dashboard_is_kept_from_starting():
    """Its process asks the cloud metadata addresses, so notice before it could ever start."""
    assert "start_api_server" in Node.start_head_processes.__code__.co_names
    with session.connected(RaySettings(cpus=1)):
        from ray._private.worker import _global_node

        assert "raylet" in _global_node.all_processes
        assert "dashboard" not in _global_node.all_processes
        assert _global_node.node_ip_address == "127.0.0.1"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_default_run_touches_only_loopback():
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,bind,sendto"]
    subprocess.run([*trace, ADDBO, "run", "budget.trials=12", "out=s"], check=True)
    assert len(trials_in("s", "done")) == 12 and Path("mlflow.db").exists()
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("trace").read_text())
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses and all(address.is_loopback for address in addresses), addresses
