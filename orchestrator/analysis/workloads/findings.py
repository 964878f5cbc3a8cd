"""All that the ways out say of a study's workloads."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.checked import checked
from orchestrator.analysis.workloads.conflicts import Conflict, conflicts
from orchestrator.analysis.workloads.gains import Comparison, Gains
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.checks.results import Result
from orchestrator.engine.snapshot import Snapshot


class WorkloadFindings:
    """Each part is computed when it is first needed. Without workloads, all are empty."""

    def __init__(self, snapshot: Snapshot, answer: Answer) -> None:
        self.snapshot = snapshot
        self.comparison = Comparison(snapshot)
        self._winner = answer.trial if snapshot.workloads and not snapshot.goal.several else None

    @cached_property
    def gains(self) -> Gains | None:
        """The answer's. A front has no single one."""
        return next(iter(self.comparison.gains(self._winner)), None) if self._winner else None

    @cached_property
    def simplified(self) -> Gains | None:
        found = checked(self.snapshot, Kind.SIMPLIFY)
        return gains_of_check(self.snapshot, found) if found else None

    @cached_property
    def conflicts(self) -> list[Conflict]:
        if not self._winner:
            return []
        grid = self.comparison.grid(self.snapshot.goal.objectives[0])
        return conflicts(self.snapshot, grid, self._winner)


def gains_of_check(snapshot: Snapshot, result: Result) -> Gains | None:
    return Gains.of_check(snapshot.goal.objectives[0].name, result.workloads, "its reruns")


def gains_record(every: list[Gains], *, several: bool) -> dict[str, Any]:
    """As JSON, by workload and then, with several objectives, by those."""
    record: dict[str, Any] = {}
    for gains in every:
        for found in gains.workloads:
            numbers = asdict(found) | {"worse": found.is_worse}
            del numbers["workload"]
            entry = record.setdefault(found.workload, {})
            entry |= {gains.objective: numbers} if several else numbers
    return record
