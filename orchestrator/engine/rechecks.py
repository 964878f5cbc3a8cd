"""How far the reruns of earlier and imported results have come."""

from dataclasses import replace

from orchestrator.engine.checks.recheck import Finding, Recheck
from orchestrator.engine.subsets import measuring, on_shared, recombined
from orchestrator.optimizers.history import History
from orchestrator.problem import Problem
from orchestrator.trial import Status, Trial


def results_of(history: History, family: int) -> tuple[Problem, list[Trial]]:
    """The problem on which they can be compared, which lacks any workloads that they all lack."""
    own = [t for t in measuring(history.trials) if history.versions.of(t).family == family]
    problem = replace(history.problem, goal=history.problem.goal.measured)
    problem, trials = on_shared(problem, own)
    return problem, [trial for trial in trials if trial.status == Status.DONE]


def _comparable(rerun: Trial, problem: Problem) -> Trial:
    is_by_workload = problem.workloads and rerun.status == Status.DONE
    return recombined(problem.goal, rerun) if is_by_workload else rerun


def _counts_as_rerun(trial: Trial, forgiven: int) -> bool:
    if trial.imported or trial.outdated or trial.status == Status.STOPPED:
        return False
    was_forgiven = trial.status == Status.FAILED and trial.id < forgiven
    return not was_forgiven


class Rechecks:
    """For histories of one space and one set of versions. It chooses each family's anchors once."""

    def __init__(self) -> None:
        self._by_family: dict[int, Recheck | None] = {}

    def _recheck(self, history: History, family: int) -> Recheck | None:
        if family not in self._by_family:
            problem, results = results_of(history, family)
            self._by_family[family] = Recheck(problem, results) if results else None
        return self._by_family[family]

    def findings(self, history: History, forgiven: int) -> dict[int, Finding]:
        """For each family that is undecided and has results."""
        found = {}
        for family in history.versions.undecided():
            recheck = self._recheck(history, family)
            if recheck is None:
                continue
            reruns = [
                [
                    _comparable(trial, recheck.problem)
                    for trial in history.at(anchor.key)
                    if _counts_as_rerun(trial, forgiven)
                ]
                for anchor in recheck.anchors
            ]
            found[family] = recheck.judge(reruns)
        return found

    def due(self, history: History, forgiven: int) -> Finding | None:
        """The first that wants reruns, or waits for them."""
        findings = self.findings(history, forgiven).values()
        return next((finding for finding in findings if finding.wanted or finding.waits), None)
