"""A study as a config describes it: checked, and in plain types."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.engine import queue
from orchestrator.engine.continuing import begin
from orchestrator.engine.engine import Engine
from orchestrator.engine.spelling import Spelling, typed_so_far
from orchestrator.engine.stopping import set_stopping
from orchestrator.engine.versioning import declare
from orchestrator.errors import UserError
from orchestrator.execution.evaluator import Evaluator
from orchestrator.integrations.mlflow.settings import MlflowSettings
from orchestrator.launch.run import Run
from orchestrator.launch.warm_start import warm_start
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.secrecy import variables
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.locks import claim
from orchestrator.storage.metadata import Identity, differences
from orchestrator.storage.sweep import is_sweep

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
    def opened(self) -> Iterator[Engine]:
        """The study, claimed, with any changed settings recorded in it."""
        if is_sweep(self.out):
            raise UserError(f"{self.out} holds a sweep. Add -m, or use another folder")
        self.run.check_variables()
        with claim(self.out):
            engine = begin(self.identity, self.optimizer, self.out, self.config)
            declare(engine, self.run.fingerprint(), self.version, self._edited_keys(engine))
            self.mlflow.apply(engine.store)
            if self.warm_start:
                warm_start(engine, self.warm_start)
            queue.enqueue(engine.store, engine.snapshot(), self.enqueue, once=True)
            self._record(engine)  # last, so that a refused config is not resumed
            if self.run.has_work(engine):
                engine.store.update(ended=None)
            self._warn()
            yield engine

    def _edited_keys(self, engine: Engine) -> list[str]:
        """Those that define the objective, and differ from the stored config's."""
        before, now = (engine.store.metadata.config or self.config)["task"], self.config["task"]
        pairs = {key: variables.neutral([before.get(key), now.get(key)]) for key in _DEFINING}
        return [f"task.{key}" for key, (old, new) in pairs.items() if old != new]

    def _record(self, engine: Engine) -> None:
        store = engine.store
        with store.transaction():
            before = store.metadata
            for change in differences(before.config or self.config, self.config):
                if not change[0].startswith(("source", "task.space", "task.outcome_constraints")):
                    store.record_change(*change)
            typed = typed_so_far(Spelling.of(before).typed, self.config)
            store.update(config=self.config, optimum=self.optimum, typed=typed)
            set_stopping(engine.store, self.stopping)

    def _warn(self) -> None:
        evaluator, budget = self.run.evaluator, self.run.budget
        if not isinstance(evaluator, Evaluator):
            if budget.trials:
                log.warning("there is no task.function or task.command, so nothing was run")
        elif budget.seconds < math.inf and evaluator.timeout == math.inf:
            log.warning(
                "budget.time lets running trials finish; only trial.timeout ends one that hangs"
            )
