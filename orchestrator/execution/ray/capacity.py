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
    """The resources of each live node, by its id."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _fit(needs: Needs, node: Mapping[str, float]) -> float:
    """How many such tasks that node can run at once."""
    counts = (int(node.get(name, 0) / amount + 1e-9) for name, amount in needs.amounts().items())
    return min(counts, default=math.inf)


def room(needs: Needs) -> float:
    """How many such tasks the cluster can run at once."""
    return sum(_fit(needs, node) for node in nodes().values())


def _text(needs: Needs) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in needs.amounts().items())


def _can_grow(*, patience: float) -> bool:
    """Whether an autoscaler can add nodes. It gets so many seconds to say that it is there."""
    deadline = time.monotonic() + patience
    while True:
        answer = internals.can_grow()
        if answer is not None or time.monotonic() >= deadline:
            return bool(answer)
        time.sleep(0.2)


def _most_on_a_node(needs: Needs) -> str:
    amounts = []
    for name in needs.amounts():
        most = max(node.get(name, 0) for node in nodes().values())
        amounts.append(f"{most:g} {name}")
    return ", ".join(amounts)


def check_fit(needs: Needs, parallel: int) -> None:
    """Says what is awaited, or refuses a task for which Ray would wait for ever."""
    fitting = room(needs)
    if fitting >= parallel:
        return
    wanted = _text(needs)
    if _can_grow(patience=0 if fitting else _FIRST_WORD):
        log.warning("waiting for the autoscaler to add room for trials of %s", wanted)
    elif fitting:
        advice = "lower trial.cpus to run more at once"
        log.warning("only %d of %d trials fit at %s each; %s", fitting, parallel, wanted, advice)
    else:
        most = _most_on_a_node(needs)
        raise UserError(f"a trial needs {wanted}, but no node has more than {most}")


class Wait:
    """One task's wait for a node that can run it."""

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        self._last_look = time.monotonic()
        self._last_hope = self._last_look

    def _is_ours(self, request: dict[str, float]) -> bool:
        ours = self.needs.amounts()
        if request.keys() != ours.keys():
            return False
        return all(abs(request[name] - ours[name]) < 2e-4 for name in ours)  # Ray keeps 4 decimals

    def _has_hope(self) -> bool:
        if room(self.needs):
            return True
        return not any(map(self._is_ours, internals.hopeless_requests()))

    def check(self) -> None:
        """Refuses the task once the autoscaler has given up on it."""
        now = time.monotonic()
        if now <= self._last_look + _VERDICT / 5:
            return
        self._last_look = now
        if self._has_hope():
            self._last_hope = now
        elif now > self._last_hope + _VERDICT:
            raise UserError(
                f"the study needs {_text(self.needs)}, but no node has that, "
                "and the autoscaler can add none, or is at its limit. If that passes, resume"
            )


def await_cpus() -> None:
    """Asks the autoscaler for a node, but does not queue for it behind trials."""
    demand = ray.remote(num_cpus=1)(lambda: None).remote()
    wait = Wait(Needs())
    try:
        while not room(wait.needs):
            wait.check()
            time.sleep(0.2)
    finally:
        ray.cancel(demand)
