"""A program that ends what a killed driver's local Ray leaves behind.

Its agents would stay for a minute, and so would a worker that was still starting, as it waits for
a Ray that has gone. The arguments are the socket of that Ray's raylet, and the ids of its agents.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil


def starting_workers(socket: str) -> list[int]:
    """Once a worker has connected it takes another title, and ends with its raylet."""
    argument = f"--raylet-name={socket}"
    processes = psutil.process_iter(["cmdline"])
    return [process.pid for process in processes if argument in (process.info["cmdline"] or ())]


def main(socket: str, *agents: str) -> None:
    for pid in [*map(int, agents), *starting_workers(socket)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
