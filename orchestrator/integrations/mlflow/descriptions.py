"""The descriptions of runs. They are Markdown, so the user's text goes in indented code."""

from collections.abc import Iterable

from orchestrator.analysis.answer import checked, differing, front_outside, results, shown, why_none
from orchestrator.analysis.outlook import joined, no_groups
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.standings import Contest
from orchestrator.errors import printable

NOTE = "mlflow.note.content"
_MOST = 8_000  # characters in a tag
_LINES = 20


def _part(heading: str, lines: Iterable[str]) -> str:
    code = (" ".join(printable(line).split())[:300] for line in list(lines)[:_LINES])
    return f"{heading}\n\n" + "".join(f"    {line}\n" for line in code) + "\n"


def of_study(progress: Progress) -> str:
    ledger, text = progress.ledger, ""
    goal, front, ended = ledger.goal, ledger.front(), ledger.store.metadata.ended
    if ended and ended.status != "finished":
        text += _part(f"**{ended.status.capitalize()}**", [ended.reason])
    if front and goal.several:
        lines = [f"hypervolume up to {progress.front.describe_reference()}"]
        lines += [f"trial {trial.id}: {results(goal, trial)}" for trial in front]
        text += _part(
            f"**Front**: {len(front)} trials. The artifact best.json has them all.", lines
        )
    elif front:
        regret = progress.rows[-1].get("simple_regret") if progress.rows else None
        known = "" if regret is None else f", so `simple_regret` is {regret:.4g}"
        changed = differing(ledger, front[0])[0].items()
        text += _part(
            f"**Best parameters**: trial {front[0].id} gave {front[0].value:.6g}{known}. "
            "The artifact best.json has them all.",
            (f"{name} = {shown(ledger, name, value)}" for name, value in changed),
        )
    else:
        text += _part("**No best trial**", [why_none(ledger)])
    if note := front_outside(ledger):
        text += _part("**Outside**", [note])
    for kind in ("confirm", "simplify"):
        text += (
            _part(f"**{kind.capitalize()}**", [str(found)])
            if (found := checked(ledger, kind))
            else ""
        )
    groups = [", ".join(group) for group in joined(ledger)]
    return (text + _part("**Parameters that work together**", groups or [no_groups(ledger)]))[
        :_MOST
    ]


def of_sweep(studies: int, contests: list[Contest]) -> str:
    lines = (line for own in contests for line in (own.problem, *own.verdict().split(": ")))
    return _part(
        f"**A sweep of {studies} studies**. The artifact report.html compares them.", lines
    )[:_MOST]
