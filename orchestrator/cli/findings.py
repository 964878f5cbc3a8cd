"""The lines of a summary that say what a study has found."""

import math
from itertools import islice

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.beliefs import verdicts
from orchestrator.analysis.bounds import pressed
from orchestrator.analysis.changes import differing
from orchestrator.analysis.checked import checked, latest_confirmations, stale_checks
from orchestrator.analysis.outlook import is_early, joined, no_groups, uses_groups
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.regret import regret_of
from orchestrator.analysis.relations import relations
from orchestrator.analysis.selections import count_feasible
from orchestrator.analysis.wording import limits, results, shown
from orchestrator.analysis.workloads.findings import WorkloadFindings
from orchestrator.cli import workloads
from orchestrator.cli.lines import MAX_ITEMS, abridged, line
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.checks.simplify import Simplification
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Trial

_MAX_BOUNDS = 5  # about which advice is given


def print_result(progress: Progress) -> None:
    """Prints the answer, and all that qualifies it."""
    snapshot = progress.snapshot
    if snapshot.goal.limits:
        line("Feasible", f"{count_feasible(snapshot)} with {' and '.join(limits(snapshot))}")
    answer = Answer.of(snapshot)
    _print_answer(progress, answer)
    of_workloads = WorkloadFindings(snapshot, answer)
    workloads.print_gains(of_workloads.gains)
    workloads.print_conflicts(of_workloads)
    if snapshot.workloads and snapshot.goal.several and answer.trials:
        line("Workloads", "`addbo best` has each point's gains by workload")
    if snapshot.wants_recheck:
        aim = "rerun the leaders of earlier or imported results"
        if not snapshot.history.versions.undecided():
            aim = "run the leaders on the workloads that they lack"
        line("Recheck", f"the next trials {aim}")
    for confirmed in latest_confirmations(snapshot)[-MAX_ITEMS:]:
        print_confirmation(confirmed)
    if simplified := checked(snapshot, Kind.SIMPLIFY):
        print_simplification(snapshot, simplified)
    if note := stale_checks(snapshot):
        line("", note)
    for advice in islice(pressed(snapshot), _MAX_BOUNDS):
        line("Bound", advice)
    _print_beliefs(snapshot)


def _print_beliefs(snapshot: Snapshot) -> None:
    if not snapshot.space.beliefs:
        return
    beliefs = verdicts(snapshot, Answer.of(snapshot).trials)
    for place, verdict in enumerate(beliefs[:MAX_ITEMS]):
        line("" if place else "Likely", str(verdict))
    if len(beliefs) > MAX_ITEMS:
        line("", f"`addbo report` has the other {len(beliefs) - MAX_ITEMS}")


def print_confirmation(result: Confirmation) -> None:
    if result.confirmed:
        label = "Confirmed"
    elif result.refuted:
        label = "Refuted"
    else:
        label = "Unclear"
    line(label, str(result))


def print_simplification(snapshot: Snapshot, result: Simplification) -> None:
    line("Simplified", str(result))
    for axis, value in result.changes.items():
        text = f"{axis}={shown(snapshot, axis, value)}"
        if lost := result.lost_without(axis):
            text += f": without it, {lost} is lost"
        line("", text)


def print_related(snapshot: Snapshot) -> None:
    for relation in relations(snapshot):
        name = " ".join(relation.name.splitlines())
        line("Related", f"{name}: {relation.contents}")
        line("", relation.agreement)


def print_structure(snapshot: Snapshot) -> None:
    """Prints which parameters work together, and how well sums over the groups fit."""
    if not uses_groups(snapshot):
        return
    groups = sorted(joined(snapshot), key=len, reverse=True)
    if groups:
        line("Partition", abridged([f"({abridged(group, ', ')})" for group in groups], " "))
    else:
        line("Partition", no_groups(snapshot))

    share = _latest_additive_share(snapshot)
    if share is not None and not is_early(snapshot):
        text = f"by the model, sums explain {share:.0%} of the variation near the best"
        if share < 0.5:
            text += ": mostly not additive"
        line("Additive", text)


def _latest_additive_share(snapshot: Snapshot) -> float | None:
    shares = (trial.notes.get("additive_share") for trial in reversed(snapshot.trials))
    return next((share for share in shares if share is not None), None)


def _print_answer(progress: Progress, answer: Answer) -> None:
    snapshot = progress.snapshot
    if not answer.trials:
        line("Front" if snapshot.goal.several else "Best", f"none: {answer.reason}")
    else:
        if snapshot.goal.several:
            _print_front(progress, answer.trials)
        else:
            _print_winner(snapshot, answer.trials[0])
        line("Why", answer.reason)
    for note in answer.notes:
        line("", note)


def _print_front(progress: Progress, trials: list[Trial]) -> None:
    front = progress.front
    volume = f"hypervolume {progress.hypervolume:.6g} up to {front.describe_reference()}"
    line("Front", f"{len(trials)} trials, with {volume}")
    sample = trials[:: math.ceil(len(trials) / MAX_ITEMS)]
    for trial in sample:
        line("", f"trial {trial.id}: {results(progress.goal, trial)}")
    if len(sample) < len(trials):
        line("", f"`addbo best` has the other {len(trials) - len(sample)}")


def _print_winner(snapshot: Snapshot, winner: Trial) -> None:
    value = f"{winner.value:.6g}" if snapshot.goal.plain else results(snapshot.goal, winner)
    line("Best", f"{value} (trial {winner.id}{_regret_clause(snapshot, winner)})")

    changed, unchanged = differing(snapshot, winner)
    settings = [f"{axis}={shown(snapshot, axis, changed[axis])}" for axis in changed]
    text = abridged(settings, " ")
    if unchanged:
        text = f"{text or 'no change'}; {len(unchanged)} unchanged"
    line("Params", text)


def _regret_clause(snapshot: Snapshot, winner: Trial) -> str:
    regret = regret_of(snapshot, winner)
    if regret is None:
        return ""
    rounding = 1e-9 * max(abs(winner.value or 0), 1)
    if regret < -rounding:
        return ", which is better than task.optimum"
    return f", simple regret {regret:.4g}"
