"""The metrics of a study's run, with one step for each trial that has finished."""

import math
import time

from mlflow import MlflowClient
from mlflow.entities import Metric, Run, RunTag

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.sweeps import final_row
from orchestrator.engine.learning import AGREEMENT
from orchestrator.integrations.mlflow.children import TrialRuns
from orchestrator.integrations.mlflow.keys import milliseconds, partition_tag, safe_key

# These tags count the steps that are logged, so that the next mirror goes on from there.
_ITERATIONS = "addbo.iterations"
_HYPERVOLUMES = "addbo.hypervolumes"
_AT_ONCE = 500  # iterations


def _key_of(name: str) -> str:
    """Of an entry in a row of progress. The name of a related study is the user's text."""
    if name.startswith(AGREEMENT):
        return AGREEMENT + safe_key(name.removeprefix(AGREEMENT))
    return name


class Series:
    """Each point has its trial's own time. MLflow drops exact repeats, so a retry is harmless."""

    def __init__(
        self, client: MlflowClient, run: Run, progress: Progress, children: TrialRuns
    ) -> None:
        self._client = client
        self._run_id = run.info.run_id
        self._progress = progress
        self._children = children
        self.logged = int(run.data.tags.get(_ITERATIONS, 0))
        self._logged_hypervolumes = int(run.data.tags.get(_HYPERVOLUMES, 0))

    def log_iterations(self) -> None:
        """Logs those that are new, and completes the runs of their trials."""
        count = len(self._progress.rows)
        for first in range(self.logged, count, _AT_ONCE):
            self._log_batch(first, min(first + _AT_ONCE, count))

    def _log_batch(self, first: int, end: int) -> None:
        metrics = []
        for step in range(first, end):
            metrics += self._metrics_at(step)
        self._client.log_batch(self._run_id, metrics)

        trials = self._progress.trials[first:end]
        self._children.complete(trials)

        partition = self._progress.partitions[trials[-1].partition_id or 0]
        tags = [RunTag("partition", partition_tag(partition)), RunTag(_ITERATIONS, str(end))]
        self._client.log_batch(self._run_id, tags=tags)
        self.logged = end

    def _metrics_at(self, step: int) -> list[Metric]:
        row = {_key_of(name): value for name, value in self._progress.rows[step].items()}
        row.pop("hypervolume", None)  # see `log_hypervolumes`
        for name, value in self._progress.trials[step].metrics.items():
            row[f"metrics/{safe_key(name)}"] = value
        return [self._point(key, value, step) for key, value in row.items()]

    def _point(self, key: str, value: float, step: int) -> Metric:
        return Metric(key, value, milliseconds(self._progress.trials[step].finished), step)

    def log_hypervolumes(self) -> None:
        """A point in MLflow cannot be changed, so the curve waits until its reference is fixed."""
        rows = self._progress.rows
        steps = range(self._logged_hypervolumes, len(rows))
        if not steps or not self._progress.has_fixed_reference:
            return
        points = [self._point("hypervolume", rows[step]["hypervolume"], step) for step in steps]
        self._client.log_batch(self._run_id, points)
        tags = [
            RunTag("hypervolume_reference", self._progress.front.describe_reference()),
            RunTag(_HYPERVOLUMES, str(len(rows))),
        ]
        self._client.log_batch(self._run_id, tags=tags)
        self._logged_hypervolumes = len(rows)

    def end_on_the_answer(self) -> None:
        """The table of runs shows the latest `best_value`, which must be the answer's."""
        if self._progress.goal.several or not self.logged:
            return
        value = final_row(self._progress).get("best_value", math.nan)
        shown = self._client.get_run(self._run_id).data.metrics.get("best_value", math.nan)
        if value == shown or (math.isnan(value) and math.isnan(shown)):
            return
        # Of two points at one step, MLflow shows the later.
        step = self.logged - 1
        finished = self._progress.trials[step].finished or 0
        later = milliseconds(max(time.time(), finished)) + 1
        self._client.log_metric(self._run_id, "best_value", value, later, step)
