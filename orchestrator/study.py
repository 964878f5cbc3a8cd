"""The Python interface."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.errors import UserError, number, whole
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function
from orchestrator.execution.settings import MAX_PARALLEL, Budget, RaySettings
from orchestrator.launch.run import Run, execute
from orchestrator.optimizers import registry
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem import Objective, Problem
from orchestrator.space.parameters import Parameter
from orchestrator.space.space import Space
from orchestrator.storage.exchange.table import column_of, rows
from orchestrator.storage.ledger import MAX_TRIALS, Ledger
from orchestrator.storage.locks import claim
from orchestrator.storage.metadata import Identity
from orchestrator.trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from orchestrator.analysis.insight import Insight


class Study:
    """A search for the parameters with the best value.

    With `path`, it is stored in that folder, and continues the study there if that has the same
    space, constraints, direction, metric, optimizer and seed. Bad input raises `ValueError`.
    Whatever it returns is a copy.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter],
        *,
        direction: str = "minimize",
        optimizer: str | Optimizer = "auto",
        seed: int = 0,
        constraints: Sequence[str] = (),
        metric: str | None = None,
        path: str | Path | None = None,
    ) -> None:
        problem = Problem(Space(space, constraints), Objective(metric, direction))
        method = registry.build(optimizer)
        folder = None if path is None else Path(path).expanduser().absolute()
        self._ledger = Ledger.begin(Identity.checked(problem, method, seed), method, folder)

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        study = cls.__new__(cls)
        study._ledger = Ledger.open(path)
        return study

    def ask(self) -> Trial:
        """A new trial, chosen with the pending ones in mind. May raise `SpaceExhausted`."""
        return self._ledger.ask()

    def tell(self, trial_id: int, value: Any) -> None:
        """Records a number, or a mapping of named numbers. Anything else fails the trial.

        A mapping without the metric is refused, so that a typing error costs no result.
        """
        self._ledger.tell(trial_id, self._ledger.objective.judge(value, strict=True))

    def add(self, params: Mapping[str, Any], value: Any) -> None:
        """Records a result that was obtained elsewhere."""
        ledger = self._ledger
        ledger.add([(ledger.space.validate(params), ledger.objective.judge(value, strict=True))])

    def optimize(
        self,
        function: Callable[..., Any],
        trials: int,
        *,
        parallel: int = 1,
        timeout: float | None = None,
        ray: bool = False,
        mlflow: bool = False,
    ) -> None:
        """Calls `function(params[, trial])` until the study holds that many finished trials.

        An exception, or more than `timeout` seconds, fails that trial alone. Parallel trials are
        threads or, with `ray`, tasks. Raises `ValueError` if the trials keep failing.
        """
        if not callable(function):
            raise UserError(f"the objective must be a function, not {function!r}")
        limit = math.inf if timeout is None else number("timeout", timeout, 1e-3)
        run = Run(
            evaluator=Evaluator(Function(function), timeout=limit),
            budget=Budget(whole("trials", trials, 0, MAX_TRIALS)),
            parallel=whole("parallel", parallel, 1, MAX_PARALLEL),
            ray=RaySettings(mode="local" if ray else "none"),
            mlflow=mlflow,
        )
        with claim(self._ledger.store.folder):
            if failure := execute(self._ledger, run).failure:
                raise UserError(failure)

    @property
    def trials(self) -> list[Trial]:
        return [trial.copy() for trial in self._ledger.trials()]

    @property
    def best(self) -> Trial | None:
        best = self._ledger.best()
        return best and best.copy()

    @property
    def partition(self) -> list[list[str]]:
        """The groups of parameters that the optimiser now models together."""
        return self._ledger.state().partition

    def _insight(self) -> "Insight | None":
        from orchestrator.analysis.insight import Insight

        return Insight.of(self._ledger)

    @property
    def recommended(self) -> Trial | None:
        """Under noise, the trial that the model rates best. Otherwise `best`."""
        pick = (insight := self._insight()) and insight.recommendation()
        return pick[0].copy() if pick else self.best

    @property
    def importance(self) -> dict[str, float]:
        """Each parameter's share of the effect near the best point, largest first.

        Empty until there are three results, not all the same.
        """
        return insight.importance() if (insight := self._insight()) else {}

    @property
    def additive_share(self) -> float | None:
        """From 0 to 1: how much of the variation near the best point is a sum over the groups."""
        return insight.additive_share() if (insight := self._insight()) else None

    def figure(self, name: str) -> "Figure":
        """One of the report's: progress, partition, importance, effects, trust or timeline."""
        from orchestrator.analysis.report.study_page import StudyPage

        return StudyPage(self._ledger).figure(name)

    def to_frame(self) -> "DataFrame":
        """The trials, with the columns of `addbo export`."""
        from pandas import DataFrame

        columns = ["id", "status", "value", *map(column_of, self._ledger.space.names)]
        return DataFrame(rows(self._ledger) or dict.fromkeys(columns, ()))
