"""A study as a config describes it: checked, and in plain types."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError
from orchestrator.execution.evaluator import Evaluator
from orchestrator.integrations.mlflow.settings import MlflowSettings
from orchestrator.launch.run import Run
from orchestrator.launch.warm_start import warm_start
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.secrecy import variables
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.continuing import begin
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.locks import claim
from orchestrator.storage.metadata import Identity, differences
from orchestrator.storage.spelling import Spelling, typed_so_far
from orchestrator.storage.sweep import is_sweep
from orchestrator.storage.versioning import declare

_DEFINING = "function", "command", "setup", "teardown", "env", "files", "read"
log = logging.getLogger("addbo")


@dataclass(frozen=True, kw_only=True)
class Plan:
    config: dict[str, Any]  # the study keeps it for `resume`; see `secrecy` for its references
    identity: Identity
    optimizer: Optimizer
    out: Path
    run: Run
    version: str | None  # the user's name for the objective as it is now
    optimum: float | None
    warm_start: str | None
    enqueue: list[dict[str, Any]]
    mlflow: MlflowSettings
    stopping: EarlyStopping | None

    def __post_init__(self) -> None:
        self.run.check(self.stopping)

    @contextmanager
    def opened(self) -> Iterator[Ledger]:
        """The study, claimed, with any changed settings recorded in it."""
        if is_sweep(self.out):
            raise UserError(f"{self.out} holds a sweep. Add -m, or use another folder")
        self.run.check_variables()
        with claim(self.out):
            ledger = begin(self.identity, self.optimizer, self.out, self.config)
            declare(ledger, self.run.fingerprint(), self.version, self._edited_keys(ledger))
            self.mlflow.apply(ledger.store)
            if self.warm_start:
                warm_start(ledger, self.warm_start)
            ledger.enqueue(self.enqueue, once=True)
            self._record(ledger)  # last, so that a refused config is not resumed
            if self.run.has_work(ledger):
                ledger.store.update(ended=None)
            self._warn()
            yield ledger

    def _edited_keys(self, ledger: Ledger) -> list[str]:
        """Those that define the objective, and differ from the stored config's."""
        before, now = (ledger.store.metadata.config or self.config)["task"], self.config["task"]
        pairs = {key: variables.neutral([before.get(key), now.get(key)]) for key in _DEFINING}
        return [f"task.{key}" for key, (old, new) in pairs.items() if old != new]

    def _record(self, ledger: Ledger) -> None:
        store = ledger.store
        with store.transaction():
            before = store.metadata
            for change in differences(before.config or self.config, self.config):
                if not change[0].startswith(("source", "task.space", "task.outcome_constraints")):
                    store.record_change(*change)
            typed = typed_so_far(Spelling.of(before).typed, self.config)
            store.update(config=self.config, optimum=self.optimum, typed=typed)
            ledger.set_stopping(self.stopping)

    def _warn(self) -> None:
        evaluator, budget = self.run.evaluator, self.run.budget
        if not isinstance(evaluator, Evaluator):
            if budget.trials:
                log.warning("there is no task.function or task.command, so nothing was run")
        elif budget.seconds < math.inf and evaluator.timeout == math.inf:
            log.warning(
                "budget.time lets running trials finish; only trial.timeout ends one that hangs"
            )
