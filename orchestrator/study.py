"""The Python interface."""

import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator import runner
from orchestrator.errors import UserError, number, whole
from orchestrator.exchange.table import column_of, rows
from orchestrator.ledger import MAX_TRIALS, Ledger, claim, identity
from orchestrator.objective.evaluator import Evaluator
from orchestrator.objective.function import Function
from orchestrator.optimizers.protocol import FanOut, Optimizer, in_process
from orchestrator.space.parameters import Parameter
from orchestrator.space.space import Space
from orchestrator.threads import left_alone
from orchestrator.trial import Trial, told

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Study:
    """A search for the parameters with the best value.

    With `path`, it is stored in that folder, and continues the study there if that has the same
    space, constraints, direction, metric, optimizer and seed. Bad input raises `ValueError`.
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
        wanted = identity(Space(space, constraints), direction, optimizer, seed, metric)
        folder = None if path is None else Path(path).expanduser().absolute()
        self._ledger = Ledger.begin(wanted, folder)

    @classmethod
    def open(cls, path: str | Path) -> "Study":
        study = cls.__new__(cls)
        study._ledger = Ledger.open(path)
        return study

    def ask(self) -> Trial:
        """A new trial, chosen with the pending ones in mind. May raise `SpaceExhausted`."""
        return replace(self._ledger.ask())

    def tell(self, trial_id: int, value: Any) -> None:
        """Records a number, or a mapping of named numbers. Anything else fails the trial.

        A mapping without the metric is refused, so that a typing error costs no result.
        """
        self._ledger.tell(trial_id, told(value, self._ledger.metric))

    def add(self, params: Mapping[str, Any], value: Any) -> None:
        """Records a result that was obtained elsewhere."""
        ledger = self._ledger
        ledger.add([(ledger.space.validate(params), told(value, ledger.metric))])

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
        budget = runner.Budget(whole("trials", trials, 0, MAX_TRIALS))
        parallel = whole("parallel", parallel, 1, runner.MAX_PARALLEL)
        limit = math.inf if timeout is None else number("timeout", timeout, 1e-3)
        if mlflow and self._ledger.store.folder is None:  # the tracker reads a file
            self._scratch = tempfile.TemporaryDirectory(prefix="addbo-")
            self._ledger.store.save_as(Path(self._scratch.name, "study"))
            self._ledger = Ledger.open(Path(self._scratch.name, "study"))
        ledger, folder = self._ledger, self._ledger.store.folder
        evaluator = Evaluator(Function(function), ledger.metric, study=folder, timeout=limit)
        evaluate: runner.Evaluate = evaluator
        fan_out: FanOut = in_process
        with claim(folder), ExitStack() as stack:
            if mlflow and folder:
                from orchestrator.tracking.follower import follow

                stack.enter_context(follow([folder]))
            if ray:
                from orchestrator.cluster.session import on_ray

                evaluate, fan_out = stack.enter_context(on_ray(evaluator, parallel))
            elif parallel > 1 and timeout is None:  # the trials are threads of this process
                stack.enter_context(left_alone())
            runner.run(ledger, evaluate, budget, parallel, fan_out)
        if reason := runner.failure(ledger):
            raise UserError(reason)

    @property
    def trials(self) -> list[Trial]:
        return [replace(trial) for trial in self._ledger.trials()]

    @property
    def best(self) -> Trial | None:
        best = self._ledger.best()
        return best and replace(best)

    @property
    def partition(self) -> list[list[str]]:
        """The groups of parameters that the optimiser now models together."""
        return self._ledger.partition()

    @property
    def recommended(self) -> Trial | None:
        """Under noise, the trial that the model rates best. Otherwise `best`."""
        from orchestrator.insight import Insight

        pick = (insight := Insight.of(self._ledger)) and insight.recommendation()
        return replace(pick[0]) if pick else self.best

    @property
    def importance(self) -> dict[str, float]:
        """Each parameter's share of the effect near the best point, largest first.

        Empty until there are three results, not all the same.
        """
        from orchestrator.insight import Insight

        insight = Insight.of(self._ledger)
        return insight.importance() if insight else {}

    @property
    def additive_share(self) -> float | None:
        """From 0 to 1: how much of the variation near the best point is a sum over the groups."""
        from orchestrator.insight import Insight

        insight = Insight.of(self._ledger)
        return insight.additive_share() if insight else None

    def figure(self, name: str) -> "Figure":
        """One of the report's: progress, partition, importance, effects, trust or timeline."""
        from orchestrator.report.study_page import StudyPage

        return StudyPage(self._ledger).figure(name)

    def to_frame(self) -> "DataFrame":
        """The trials, with the columns of `addbo export`."""
        from pandas import DataFrame

        columns = ["id", "status", "value", *map(column_of, self._ledger.space.names)]
        return DataFrame(rows(self._ledger) or dict.fromkeys(columns, ()))
