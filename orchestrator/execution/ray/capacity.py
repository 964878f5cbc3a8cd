"""What the cluster can hold, now and once it has grown."""

import logging
import math
import time
from collections.abc import Mapping

import ray

from orchestrator.errors import UserError
from orchestrator.execution.ray import internals
from orchestrator.execution.settings import Needs

_FIRST_WORD = 15  # seconds for an autoscaler to say that it is there
_VERDICT = 10  # seconds for which it must find a request hopeless: a lost node holds its place
log = logging.getLogger("addbo")


def nodes() -> dict[str, dict[str, float]]:
    """The resources of each live one."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _fit(needs: Needs, node: Mapping[str, float]) -> float:
    counts = (int(node.get(name, 0) / amount + 1e-9) for name, amount in needs.amounts().items())
    return min(counts, default=math.inf)


def room(needs: Needs) -> float:
    """How many such tasks the cluster can run at once."""
    return sum(_fit(needs, node) for node in nodes().values())


def _text(needs: Needs) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in needs.amounts().items())


def check_fit(needs: Needs, parallel: int) -> None:
    """Says what is awaited, or refuses a task for which Ray would wait for ever."""
    if (fitting := room(needs)) >= parallel:
        return
    deadline = time.monotonic() + _FIRST_WORD
    while (grows := internals.can_grow()) is None and not fitting and time.monotonic() < deadline:
        time.sleep(0.2)
    if grows:
        log.warning("waiting for the autoscaler to add room for trials of %s", _text(needs))
    elif fitting:
        advice = "lower trial.cpus to run more at once"
        log.warning(
            "only %d of %d trials fit at %s each; %s", fitting, parallel, _text(needs), advice
        )
    else:
        most = ", ".join(
            f"{max(n.get(name, 0) for n in nodes().values()):g} {name}" for name in needs.amounts()
        )
        raise UserError(f"a trial needs {_text(needs)}, but no node has more than {most}")


class Wait:
    """Of one task for its node."""

    def __init__(self, needs: Needs) -> None:
        self.needs, self._looked = needs, time.monotonic()
        self._hopeful = self._looked

    def _is_ours(self, request: dict[str, float]) -> bool:
        """Ray keeps four decimals."""
        ours = self.needs.amounts()
        return request.keys() == ours.keys() and all(abs(request[k] - ours[k]) < 2e-4 for k in ours)

    def check(self) -> None:
        """Refuses the task once the autoscaler has given up on it."""
        if (now := time.monotonic()) > self._looked + _VERDICT / 5:
            self._looked = now
            if room(self.needs) or not any(map(self._is_ours, internals.hopeless_requests())):
                self._hopeful = now
            elif now > self._hopeful + _VERDICT:
                raise UserError(
                    f"the study needs {_text(self.needs)}, but no node has that, "
                    "and the autoscaler can add none, or is at its limit. If that passes, resume"
                )


def await_cpus() -> None:
    """Asks the autoscaler for a node, but does not queue for it behind trials."""
    demand, wait = ray.remote(num_cpus=1)(lambda: None).remote(), Wait(Needs())
    try:
        while not room(wait.needs):
            wait.check()
            time.sleep(0.2)
    finally:
        ray.cancel(demand)
