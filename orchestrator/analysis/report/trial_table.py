"""The data of the report's table of trials."""

from typing import Any

from orchestrator.analysis.failures import FailureKind
from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import is_finite
from orchestrator.trial import Trial

_PARAMETERS, _METRICS = 60, 20  # columns, at most: `addbo export` has them all


def trial_table(
    snapshot: Snapshot, order: list[str], failures: list[FailureKind]
) -> dict[str, Any]:
    """A cell is text, a number, or a number to sort by with its text."""
    goal, trials, axes = snapshot.goal, snapshot.trials, order[:_PARAMETERS]
    others = dict.fromkeys(name for trial in trials for name in trial.metrics)
    names = list(dict.fromkeys([*goal.outcomes, *others]))[:_METRICS]
    kind_of = {trial.id: place for place, kind in enumerate(failures) for trial in kind.trials}

    def cell(axis: str, value: Any) -> Any:
        if not is_finite(value):
            return shown(snapshot, axis, value)
        if snapshot.space.axes[axis].unit or snapshot.spelling.text(axis, value):
            return [value, shown(snapshot, axis, value)]
        return float(f"{value:.6g}") if isinstance(value, float) else value

    def row(trial: Trial) -> list[Any]:
        results, view = trial.metrics | goal.values(trial), snapshot.problem.view(trial)
        status = "infeasible" if trial.feasible is False else trial.status
        context = "outdated" if trial.outdated else "imported" if trial.imported else None
        return [
            trial.id,
            ", ".join(filter(None, [status, trial.check, context])),
            *(
                float(f"{own:.7g}") if is_finite(own := results.get(name)) else None
                for name in names
            ),
            *(cell(axis, view[axis]) if axis in view else None for axis in axes),
            trial.finished and round(trial.finished - (trial.started or 0), 2),
            trial.error and trial.error.partition("\n")[0][:300],
        ]

    return {
        "columns": ["trial", "status", *names, *axes, "seconds", "error"],
        "rows": list(map(row, trials)),
        "kinds": kind_of,
        "left_out": len(order) - len(axes),
    }
