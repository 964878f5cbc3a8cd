import ipaddress
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from ray._private.node import Node

from helpers import ADDBO, started, trials_in, until
from orchestrator.execution.ray import strays


def test_ray_still_starts_its_dashboard_where_we_prevent_it():
    """The dashboard asks the cloud metadata addresses, so this starts no Ray to find out."""
    assert "start_api_server" in Node.start_head_processes.__code__.co_names


def test_only_our_own_rays_starting_workers_count_as_strays(tmp_path):
    waiting = "-c", "sleep 600; :"
    with (
        started(*waiting, f"--raylet-name={tmp_path}/raylet", program="sh") as ours,
        started(*waiting, f"--raylet-name={tmp_path}/raylet.1", program="sh") as other,
    ):
        until(lambda: len(ours.family()) == 2)  # by then, its arguments can be read
        strays.main(f"{tmp_path}/raylet")
        assert ours.wait(30) == -signal.SIGKILL and other.poll() is None


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_default_run_touches_only_loopback():
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,bind,sendto"]
    subprocess.run([*trace, ADDBO, "run", "budget.trials=12", "out=s"], check=True)
    assert len(trials_in("s", "done")) == 12 and Path("mlflow.db").exists()
    assert "<img" in next(Path("mlflow-artifacts").rglob("report.html")).read_text()
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("trace").read_text())
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in found}
    assert addresses and all(address.is_loopback for address in addresses), addresses
