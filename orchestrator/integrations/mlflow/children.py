"""The runs of single trials, under their study's."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from orchestrator.analysis.progress import Progress
from orchestrator.integrations.mlflow.backend import every_run, find_or_create, put_file
from orchestrator.integrations.mlflow.keys import safe_key
from orchestrator.integrations.mlflow.tracker import KEY, OPEN, TRIAL, trial_tags
from orchestrator.space.parameters import as_text
from orchestrator.trial import Trial

_WITH_CURVES = 100  # the first trials get a run for their curve; later, only a new best does
_STATUS = {"done": "FINISHED", "failed": "FAILED", "stopped": "KILLED"}


class TrialRuns:
    def __init__(
        self, client: MlflowClient, experiment: str, parent: str, progress: Progress
    ) -> None:
        self.client, self.experiment, self.parent = client, experiment, parent
        self.progress, self.ledger = progress, progress.ledger

    def complete(self, trials: Sequence[Trial]) -> None:
        """Fills in the runs that those finished trials began, and makes any others that are due."""
        begun: dict[str | None, list[Run]] = defaultdict(list)
        ours = f"tags.`mlflow.parentRunId` = '{self.parent}' AND tags.`{OPEN}` = 'true'"
        others = self.client.search_experiments(max_results=100)  # a trial may have set its own
        for run in every_run(
            self.client, list({self.experiment, *(e.experiment_id for e in others)}), ours
        ):
            begun[run.data.tags.get(TRIAL)].append(run)
        metadata = self.ledger.store.metadata
        for trial in map(self.ledger.complete, trials):
            found = (trial.dir.glob(pattern) for pattern in metadata.mlflow_files if trial.dir)
            files = sorted({file for matches in found for file in matches if file.is_file()})
            runs = begun.get(str(trial.id), [])
            if not runs and (metadata.mlflow_trials == "all" or files or self._shows_curve(trial)):
                tags = trial_tags(self.parent, trial.id) | {"mlflow.parentRunId": self.parent}
                name, start = f"trial {trial.id}", trial.started
                runs = [find_or_create(self.client, self.experiment, tags[KEY], name, tags, start)]
            for number, run in enumerate(runs[:0:-1], 1):  # autologging makes one for each fit
                self._close(run, f"trial {trial.id}, part {number}")
            for run in runs[:1]:  # the latest
                self._fill(run, trial, files)
                self.client.set_terminated(
                    run.info.run_id, _STATUS[trial.status], int(1000 * (trial.finished or 0))
                )
                self._close(run, f"trial {trial.id}")

    def _close(self, run: Run, name: str) -> None:
        if re.fullmatch(r"[a-z]+-[a-z]+-\d+", run.info.run_name or ""):  # one of MLflow's own
            self.client.update_run(run.info.run_id, name=name)
        self.client.set_tag(run.info.run_id, OPEN, "false")

    def _shows_curve(self, trial: Trial) -> bool:
        best = self.progress.rows[trial.iteration or 0].get("best_value", math.nan)
        return bool(trial.curve) and (trial.id < _WITH_CURVES or trial.value == best)

    def _fill(self, run: Run, trial: Trial, files: list[Path]) -> None:
        """What the trial logged under a name stays as it is."""
        client, own, moment = self.client, run.info.run_id, int(1000 * (trial.finished or 0))
        typed = self.ledger.spelling.as_typed(trial.flat)
        flat = {safe_key(k): as_text(v)[:6000] for k, v in typed.items()}
        params = [Param(*pair) for pair in flat.items() if pair[0] not in run.data.params]
        results = {safe_key(name): value for name, value in trial.metrics.items()}
        results |= {} if trial.value is None else {"value": trial.value}
        metrics = [
            Metric(*pair, moment, 0) for pair in results.items() if pair[0] not in run.data.metrics
        ]
        metrics += [
            Metric("curve", value, moment, int(step)) for step, value in trial.curve.items()
        ]
        texts = {f"attributes/{safe_key(name)}": value for name, value in trial.attributes.items()}
        texts |= {"status": trial.status} | ({"error": trial.error} if trial.error else {})
        client.log_batch(
            own, metrics, params, [RunTag(k, as_text(v)[:8000]) for k, v in texts.items()]
        )
        for file in files:
            place = file.parent.relative_to(trial.dir or file.parent).as_posix()
            put_file(client, own, file, None if place == "." else place)
