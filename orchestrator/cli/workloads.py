"""The lines that say how each workload fares."""

from orchestrator.analysis.workloads.findings import WorkloadFindings
from orchestrator.analysis.workloads.gains import Gains
from orchestrator.cli.lines import MAX_ITEMS, line

_AT_EACH_END = 5  # of a long list
_MAX_CONFLICTS = 3


def gain_lines(gains: Gains) -> list[str]:
    """A line for each workload or, if they are many, for those with the least and most gain."""
    lines = list(map(str, gains.workloads))
    if len(lines) > MAX_ITEMS:
        left_out = f"... {len(lines) - 2 * _AT_EACH_END} more, which the report and --json have"
        lines[_AT_EACH_END:-_AT_EACH_END] = [left_out]
    return lines


def print_gains(gains: Gains | None) -> None:
    if gains:
        line("Workloads", str(gains))
        for text in gain_lines(gains):
            line("", text)


def print_conflicts(findings: WorkloadFindings) -> None:
    conflicts = findings.conflicts
    for place, conflict in enumerate(conflicts[:_MAX_CONFLICTS]):
        line("" if place else "Conflicts", str(conflict))
    if len(conflicts) > _MAX_CONFLICTS:
        line("", f"`addbo report` has {len(conflicts) - _MAX_CONFLICTS} more")
