"""The descriptions of runs. They are Markdown, so the user's text goes in indented code."""

from collections.abc import Sequence

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.beliefs import verdicts
from orchestrator.analysis.changes import differing
from orchestrator.analysis.checked import checked, latest_confirmations
from orchestrator.analysis.outlook import joined, no_groups
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.regret import regret_of
from orchestrator.analysis.relations import relations
from orchestrator.analysis.standings import Contest
from orchestrator.analysis.wording import results, shown
from orchestrator.analysis.workloads.findings import WorkloadFindings
from orchestrator.engine.checks.check import Kind
from orchestrator.inputs.text import printable
from orchestrator.integrations.mlflow.keys import MAX_TAG
from orchestrator.storage.metadata import End

NOTE = "mlflow.note.content"
_MAX_LINES = 20  # under one heading
_MAX_WIDTH = 300
_MAX_WORKLOADS = 8  # with the least gain
_MAX_CONFLICTS = 3


def _part(heading: str, lines: Sequence[str]) -> str:
    text = f"{heading}\n\n"
    for line in lines[:_MAX_LINES]:
        one_line = " ".join(printable(line).split())
        text += f"    {one_line[:_MAX_WIDTH]}\n"
    return text + "\n"


def _of_answer(progress: Progress, answer: Answer) -> str:
    snapshot = progress.snapshot
    best = answer.trial
    reasons = [answer.reason, *answer.notes]
    if not best:
        return _part("**No best trial**", reasons)
    if snapshot.goal.several:
        heading = f"**Front**: {len(answer.trials)} trials."
        lines = [f"hypervolume up to {progress.front.describe_reference()}"]
        lines += [f"trial {trial.id}: {results(snapshot.goal, trial)}" for trial in answer.trials]
    else:
        regret = regret_of(snapshot, best)
        known = "" if regret is None else f", which is {regret:.4g} from the optimum"
        heading = f"**Best parameters**: trial {best.id} gave {best.value:.6g}{known}."
        changed = differing(snapshot, best)[0].items()
        lines = [f"{name} = {shown(snapshot, name, value)}" for name, value in changed]
    text = _part(f"{heading} The artifact best.json has them all.", lines)
    return text + _part("**Why**", reasons)


def _of_workloads(progress: Progress, findings: WorkloadFindings) -> str:
    if not progress.runs:
        return ""
    lines = [str(progress.runs)]
    if gains := findings.gains:
        lines += [str(gains), *map(str, gains.workloads[:_MAX_WORKLOADS])]
        lines += map(str, findings.conflicts[:_MAX_CONFLICTS])
    return _part("**Workloads**. The artifact best.json has the gain on each.", lines)


def of_study(progress: Progress, findings: WorkloadFindings | None = None) -> str:
    """`findings` saves computing them again."""
    snapshot = progress.snapshot
    text = ""
    ended = snapshot.metadata.ended
    if ended and ended.status != End.FINISHED:
        text += _part(f"**{ended.status.capitalize()}**", [ended.reason])
    answer = Answer.of(snapshot)
    text += _of_answer(progress, answer)
    text += _of_workloads(progress, findings or WorkloadFindings(snapshot, answer))
    if beliefs := verdicts(snapshot, answer.trials):
        text += _part("**Likely values**", list(map(str, beliefs)))
    if confirmations := latest_confirmations(snapshot):
        text += _part("**Confirm**", list(map(str, confirmations)))
    if simplified := checked(snapshot, Kind.SIMPLIFY):
        text += _part("**Simplify**", [str(simplified)])
    if related := relations(snapshot):
        lines = [f"{relation.name}: {relation.agreement}" for relation in related]
        text += _part("**Related studies**. The tags that begin with `related.` say more.", lines)
    groups = [", ".join(group) for group in joined(snapshot)]
    text += _part("**Parameters that work together**", groups or [no_groups(snapshot)])
    return text[:MAX_TAG]


def of_sweep(studies: int, contests: list[Contest]) -> str:
    lines = []
    for contest in contests:
        lines.append(contest.problem)
        lines += contest.verdict()
    heading = f"**A sweep of {studies} studies**. The artifact report.html compares them."
    return _part(heading, lines)[:MAX_TAG]
