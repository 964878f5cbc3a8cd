"""`python host.py MODULE... SOCKET` runs the commands of the workloads of a trial that is set up.

It is the program of the trial's guard, so it starts after the set-up and inside the trial's view.
It sends a byte to say so, and then forks a guard for each request, which is much quicker than
starting one. The modules are those that each guard would import. When the socket closes, it waits
for those guards and exits.

A request is four descriptors. The first is a socket, which brings a line of JSON and then stands
for the guard's standard input. The others are the guard's output, its errors and its journal.
"""

import json
import os
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path


def _be_guard(line: int, stdout: int, stderr: int, journal: int) -> None:
    """Runs in the fork. The guard's exit status goes back over the line."""
    for standard, descriptor in enumerate((line, stdout, stderr)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    request = json.loads(sys.stdin.buffer.readline())
    os.environ.update(request["env"])
    guard.SECRETS.update(request["secrets"])
    status = guard.main(request["plan"] | {"journal": journal}, request["arguments"])
    with suppress(OSError):
        os.write(0, bytes([status]))


def _fork_guard(requests: socket.socket, descriptors: list[int]) -> None:
    if not os.fork():
        try:
            requests.close()
            _be_guard(*descriptors)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    for descriptor in descriptors:
        os.close(descriptor)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def main(requests: socket.socket) -> None:
    with suppress(ConnectionError):
        requests.sendall(b".")
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            _fork_guard(requests, descriptors)
            _reap(os.WNOHANG)
    _reap(0)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))  # the trial may have its own PYTHONPATH
    from orchestrator.execution.processes import guard

    *modules, descriptor = sys.argv[1:]
    for module in modules:
        import_module(module)
    main(socket.socket(fileno=int(descriptor)))
