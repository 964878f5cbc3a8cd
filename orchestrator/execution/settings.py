"""How long a run lasts, where its work goes, and what a trial needs."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import number, seconds, whole
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.sweep import LIST_NAME
from orchestrator.storage.trial_rows import MAX_TRIALS
from orchestrator.trial import Chooser, Owner, Trial

MAX_PARALLEL = MAX_REPEATS = 1_000


@dataclass(frozen=True)
class Budget:
    """Totals for the study, over all its runs."""

    trials: float = math.inf
    seconds: float = math.inf
    steps: float = math.inf  # the last that each trial reported, summed
    patience: float = math.inf  # trials without a new best

    @classmethod
    def of(cls, trials: Any, time: Any, steps: Any, patience: Any, prefix: str = "") -> "Budget":
        """None sets no limit."""
        return cls(
            MAX_TRIALS if trials is None else whole(f"{prefix}trials", trials, 0, MAX_TRIALS),
            seconds("budget.time" if prefix == "budget." else "time_budget", time),
            math.inf if steps is None else number(f"{prefix}steps", steps, 0),
            math.inf if patience is None else whole("patience", patience, 1),
        )

    def spent(
        self, snapshot: Snapshot, elapsed: float, in_flight: Collection[int] = ()
    ) -> str | None:
        """Which part is, if any."""
        if snapshot.finished(counting=in_flight) >= self.trials:
            return "the budget of trials is spent"
        if elapsed >= self.seconds:
            return "the budget of time is spent"
        if self.steps < math.inf and snapshot.steps() >= self.steps:
            return "the budget of steps is spent"
        if self.patience < math.inf and _fruitless(snapshot) >= self.patience:
            return f"the last {self.patience} trials brought no gain"
        return None


def _is_search(trial: Trial) -> bool:
    return trial.chosen_by in (Chooser.OPTIMIZER, Chooser.USER) and not trial.outdated


def _fruitless(snapshot: Snapshot) -> int:
    """The optimiser's trials since the last gain, or since the space or the objective changed."""
    if snapshot.metadata.queue:
        return 0
    firsts: dict[tuple[float, ...], int] = {}  # a tie is no gain
    for trial in snapshot.ranking.front():
        firsts.setdefault(
            tuple(snapshot.goal.losses(trial)[: len(snapshot.goal.objectives)]),
            trial.iteration or 0,
        )
    gained, version = max(firsts.values(), default=-1), len(snapshot.problem.earlier)
    ours = (
        t
        for t in snapshot.trials
        if t.space_version == version and t.owner != Owner.ADD and _is_search(t)
    )
    return sum(trial.iteration is not None and trial.iteration > gained for trial in ours)


@dataclass(frozen=True, kw_only=True)
class RaySettings:
    mode: str = "local"  # or "cluster", "job" or "none"
    cpus: int | None = None  # of a local Ray; None is all
    pack: int = 1  # groups or candidates in one task
    address: str = "auto"
    runtime_env: dict[str, Any] = field(default_factory=dict)
    upload: bool = True  # send the task's folder to the workers
    storage: str = "~/addbo-studies"  # a job's durable folder on the head
    python: str = "python"  # a job's interpreter there
    detach: bool = False

    def environment(self, root: Path | None) -> dict[str, Any]:
        """The runtime environment, with the user's folder in it but none of our own output."""
        if root is None or not self.upload:
            return dict(self.runtime_env)
        marks = [*root.glob(f"**/{FILE_NAME}"), *root.glob(f"**/{LIST_NAME}")]
        ours = [f"/{mark.parent.relative_to(root)}/" for mark in marks if mark.parent != root]
        ours += ["mlflow.db*", "mlflow-artifacts/", f"{FILE_NAME}*", ".venv*/"]
        excludes = [*ours, *self.runtime_env.get("excludes", ())]
        return {"working_dir": str(root)} | self.runtime_env | {"excludes": excludes}


@dataclass(frozen=True, kw_only=True)
class Needs:
    cpus: float = 1
    gpus: float = 0
    resources: dict[str, Any] = field(default_factory=dict)

    def amounts(self) -> dict[str, float]:
        wanted = {"CPU": self.cpus, "GPU": self.gpus, **self.resources}
        return {name: amount for name, amount in wanted.items() if amount}
