"""How far a study or a sweep has come, derived from what is stored."""

from typing import Any

from orchestrator.analysis.regret import Regret
from orchestrator.errors import UserError
from orchestrator.problem import NOISE_FREE
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.locks import is_running
from orchestrator.storage.sweep import Sweep
from orchestrator.trial import Trial


class Progress:
    """Follows a study. Iteration i is the i-th trial to finish."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.trials: list[Trial] = []
        self.rows: list[dict[str, float]] = []
        self.partitions: dict[int, list[list[str]]] = {}
        self._best: float | None = None
        self._regret = Regret()
        self._revision = -1

    def update(self) -> "Progress":
        changed, self._revision = self.ledger.store.since(self._revision)
        optimum = self.ledger.store.metadata.optimum
        finished = {trial.iteration: trial for trial in changed if trial.iteration is not None}
        for _, trial in sorted(finished.items()):
            self.trials.append(trial)
            self.rows.append(self._row(trial, optimum))
        return self

    def _row(self, trial: Trial, optimum: float | None) -> dict[str, float]:
        partition_id, loss = trial.partition_id or 0, self.ledger.objective.loss
        if partition_id not in self.partitions:
            self.partitions[partition_id] = self.ledger.store.partition(partition_id)
        row = {key: value for key, value in trial.notes.items() if not isinstance(value, str)}
        row.update(partition_id=partition_id, n_groups=len(self.partitions[partition_id]))
        if trial.value is not None:
            if self._best is None or loss(trial.value) < loss(self._best):
                self._best = trial.value
            row["value"] = trial.value
            if optimum is None:
                row["gap_to_best"] = abs(trial.value - self._best)
            else:
                exact = trial.metrics.get(NOISE_FREE, trial.value)
                self._regret = self._regret.after(loss(exact), loss(optimum))
                row["regret"] = self._regret.instantaneous
        if self._best is not None:
            row["best_value"] = self._best
            if optimum is not None:
                row["simple_regret"] = self._regret.simple
                row["cumulative_regret"] = self._regret.cumulative
        return row


def state_of(ledger: Ledger) -> str:
    """In one word. An "open" study has no objective of its own."""
    if ledger.store.folder and is_running(ledger.store.folder):
        return "running"
    if (metadata := ledger.store.metadata).ended:
        return metadata.ended.status
    task = (metadata.config or {}).get("task", {})
    return "interrupted" if any(map(task.get, ("_target_", "function", "command"))) else "open"


def sweep_table(sweep: Sweep) -> list[dict[str, Any]]:
    """A row for each study: its swept values, its state and its result."""
    table = []
    for name, label in sweep.labels().items():
        row: dict[str, Any] = {"study": name, **label}
        try:
            progress = Progress(Ledger.open(sweep.folder / name)).update()
        except UserError:
            table.append(row | {"state": "unreadable"})
            continue
        last = progress.rows[-1] if progress.rows else {}
        row |= {"state": state_of(progress.ledger), "trials": len(progress.rows)}
        table.append(
            row | {key: last[key] for key in ("best_value", "simple_regret") if key in last}
        )
    return table
