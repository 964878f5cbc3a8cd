"""The runs of single trials, under their study's."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from orchestrator.analysis.progress import Progress
from orchestrator.engine.snapshot import Snapshot
from orchestrator.integrations.mlflow.backend import find_or_create, runs_anywhere
from orchestrator.integrations.mlflow.keys import safe_key
from orchestrator.integrations.mlflow.spools import SOURCE, Spooled, spooled_in
from orchestrator.integrations.mlflow.tracker import KEY, OPEN, PARENT, SPOOLS, TRIAL, trial_tags
from orchestrator.integrations.mlflow.uploads import Uploads
from orchestrator.space.parameters import as_text
from orchestrator.trial import Trial

_WITH_CURVES = 100  # the first trials get a run for their curve; later, only a new best does
_UNSENT = "addbo.unsent"  # a tag: the id of the study's run, until this run has its files
_STATUS = {"done": "FINISHED", "failed": "FAILED", "stopped": "KILLED"}


class TrialRuns:
    def __init__(
        self,
        client: MlflowClient,
        experiment: str,
        parent: str,
        progress: Progress,
        uploads: Uploads,
    ) -> None:
        self.client, self.experiment, self.parent = client, experiment, parent
        self.progress, self.uploads = progress, uploads

    @property
    def snapshot(self) -> Snapshot:
        return self.progress.snapshot

    def complete(self, trials: Sequence[Trial]) -> None:
        """Fills in the runs that those finished trials began, and makes any others that are due."""
        begun: dict[str | None, list[Run]] = defaultdict(list)
        ours = f"tags.`{PARENT}` = '{self.parent}' AND tags.`{OPEN}` = 'true'"
        for run in runs_anywhere(self.client, ours):  # a trial may have set its own experiment
            if SOURCE not in run.data.tags:
                begun[run.data.tags.get(TRIAL)].append(run)
        shared = spooled_in(self.snapshot.folder)
        for trial in map(self.snapshot.complete, trials):
            spooled = [each for each in shared if each.trial == str(trial.id)]
            forwarded = self._forward(spooled + spooled_in(trial.dir))
            self._complete(trial, forwarded[::-1] + begun[str(trial.id)])

    def _complete(self, trial: Trial, runs: list[Run]) -> None:
        """`runs` are those that it began, the latest first."""
        files = self._chosen_files(trial)
        wanted = self.snapshot.metadata.mlflow_trials == "all"
        if not runs and (wanted or files or self._shows_curve(trial)):
            tags = trial_tags(self.parent, trial.id) | {PARENT: self.parent}
            name, start = f"trial {trial.id}", trial.started
            runs = [find_or_create(self.client, self.experiment, tags[KEY], name, tags, start)]
        if not runs:
            return
        for number, run in enumerate(runs[:0:-1], 1):  # autologging makes one for each fit
            self._close(run, f"trial {trial.id}, part {number}")
        latest = runs[0].info.run_id
        self._fill(runs[0], trial)
        self._send(latest, "chosen", files)
        self.client.set_terminated(latest, _STATUS[trial.status], int(1000 * (trial.finished or 0)))
        self._close(runs[0], f"trial {trial.id}")

    def forward_others(self) -> None:
        """Forwards the spooled runs that no trial has claimed, such as a callback's."""
        if self.snapshot.metadata.ended:
            self._forward([each for each in spooled_in(self.snapshot.folder) if not each.trial])

    def _forward(self, spooled: list[Spooled]) -> list[Run]:
        """Returns the copies, but for those that are nested in another."""
        copies: dict[str, str] = {}
        outer = []
        for each in spooled:
            parent = copies.get(each.run.data.tags.get(PARENT, ""), self.parent)
            copy = each.forward(self.client, self.experiment, {PARENT: parent})
            copies[each.run.info.run_id] = copy.info.run_id
            self._send(copy.info.run_id, "spooled", each.files())
            if parent == self.parent:
                outer.append(copy)
        return outer

    def _chosen_files(self, trial: Trial) -> dict[Path, str | None]:
        """Each with its place among the run's artifacts."""
        found: dict[Path, str | None] = {}
        if trial.dir is None:
            return found
        for pattern in self.snapshot.metadata.mlflow_files:
            for file in sorted(trial.dir.glob(pattern)):
                place = file.parent.relative_to(trial.dir)
                if file.is_file() and SPOOLS not in place.parts:
                    found[file] = place.as_posix() if place.parts else None
        return found

    def _send(self, run: str, kind: str, files: dict[Path, str | None]) -> None:
        """A tag marks the run until they have arrived, so that a later mirror can go on."""
        tag = f"{_UNSENT}.{kind}"

        def send() -> None:
            for path, place in files.items():
                upload = self.client.log_artifacts if path.is_dir() else self.client.log_artifact
                upload(run, str(path), place)
            self.client.set_tag(run, tag, "none")

        if files:
            self.client.set_tag(run, tag, self.parent)
            self.uploads.put(run, tag, send)

    def send_unsent(self) -> None:
        """Takes up the files that an earlier mirror could not send."""
        trials = {str(trial.id): trial for trial in self.snapshot.trials}
        for kind in ("chosen", "spooled"):
            for run in runs_anywhere(self.client, f"tags.`{_UNSENT}.{kind}` = '{self.parent}'"):
                trial = trials.get(run.data.tags.get(TRIAL, ""))
                trial = trial and self.snapshot.complete(trial)
                if kind == "spooled":
                    self._send(run.info.run_id, kind, self._spooled_files(run, trial))
                elif trial:
                    self._send(run.info.run_id, kind, self._chosen_files(trial))

    def _spooled_files(self, copy: Run, trial: Trial | None) -> dict[Path, str | None]:
        for each in spooled_in(trial.dir if trial else None) + spooled_in(self.snapshot.folder):
            if each.run.info.run_id == copy.data.tags[SOURCE]:
                return each.files()
        return {}

    def _close(self, run: Run, name: str) -> None:
        if re.fullmatch(r"[a-z]+-[a-z]+-\d+", run.info.run_name or ""):  # one of MLflow's own
            self.client.update_run(run.info.run_id, name=name)
        self.client.set_tag(run.info.run_id, OPEN, "false")

    def _shows_curve(self, trial: Trial) -> bool:
        best = self.progress.rows[trial.iteration or 0].get("best_value", math.nan)
        return bool(trial.curve) and (trial.id < _WITH_CURVES or trial.value == best)

    def _fill(self, run: Run, trial: Trial) -> None:
        """What the trial logged under a name stays as it is."""
        client, run_id, moment = self.client, run.info.run_id, int(1000 * (trial.finished or 0))
        typed = self.snapshot.spelling.as_typed(trial.flat)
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
            run_id, metrics, params, [RunTag(k, as_text(v)[:8000]) for k, v in texts.items()]
        )
