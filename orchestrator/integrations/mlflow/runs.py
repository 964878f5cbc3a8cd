"""What a study's MLflow run holds."""

import hashlib
import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag

from orchestrator.analysis.answer import answer, check_record, checked
from orchestrator.analysis.progress import Progress
from orchestrator.integrations.mlflow.backend import connect, find_or_create, put_table
from orchestrator.integrations.mlflow.children import TrialRuns
from orchestrator.integrations.mlflow.descriptions import NOTE, of_study
from orchestrator.integrations.mlflow.follower import ML_VIEW, without_password
from orchestrator.integrations.mlflow.keys import leaves, partition_tag, safe_key
from orchestrator.integrations.mlflow.parent import SweepRun
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.integrations.mlflow.tracker import announce
from orchestrator.space.options import strict_json
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.metadata import differences

_SYNCED = "addbo.iterations"
_REPORTED = "addbo.reported"
_PACKAGES = ("addbo", "numpy", "scipy", "numba", "ray", "mlflow", "hydra-core")
_STATUS = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


class StudyRun:
    def __init__(self, folder: Path, sweep: SweepRun | None = None) -> None:
        self.folder, self.ledger = folder, Ledger.open(folder)
        self.progress = Progress(self.ledger)
        store = self.ledger.store
        self.client, self.experiment = connect(*destination(store))
        key, name = store.metadata.id, store.metadata.name or folder.name
        tags = {"mlflow.parentRunId": own} if (own := store.metadata.mlflow_parent) else {}
        if sweep:
            name, tags = sweep.names.get(folder.name, name), sweep.tags_for(folder.name)
        with FileLock(folder / ".mlflow.lock"):
            run = find_or_create(self.client, self.experiment, key, name, tags)
            first = Path(run.data.tags.get("study", folder))
            if (first / FILE_NAME).exists() and not first.samefile(folder):  # this is a copy of it
                key = hashlib.sha256(f"{key}{folder}".encode()).hexdigest()
                run = find_or_create(self.client, self.experiment, key, name, tags)
        self.id, self.started = run.info.run_id, run.info.start_time
        announce(folder, uri=destination(store).uri, experiment=self.experiment, parent=self.id)
        self.children = TrialRuns(self.client, self.experiment, self.id, self.progress)
        self.synced = int(run.data.tags.get(_SYNCED, 0))
        self._shown: tuple[int, Any] | None = None  # what the status and the files reflect
        self._files_due = 0.0
        self._reported = run.data.tags.get(_REPORTED)
        self._describe(run.data.params)

    def links(self) -> dict[str, str]:
        """The paths in the UI of its own page, and of its experiment's."""
        runs = f"/#/experiments/{self.experiment}/runs"
        return {"run": f"{runs}/{self.id}/model-metrics{ML_VIEW}", "runs": runs + ML_VIEW}

    def _describe(self, logged: dict[str, str]) -> None:
        """A param cannot change, so a setting that has changed becomes a tag."""
        identity = self.ledger.identity.spec()
        config = self.ledger.store.metadata.config
        config = json.loads(without_password(json.dumps(config or identity)))
        settings = leaves(config | {"optimizer": identity["optimizer"]})
        params = [Param(key, value) for key, value in settings.items() if key not in logged]
        tags = {f"now.{k}": b for k, a, b in differences(logged, settings) if a and b}
        tags |= {f"version.{name}": version(name) for name in _PACKAGES}
        tags |= {"version.python": platform.python_version(), "study": str(self.folder)}
        self.client.log_batch(self.id, params=params, tags=[RunTag(*tag) for tag in tags.items()])
        self.client.log_dict(self.id, config, "config.yaml")

    def sync(self, *, last: bool) -> None:
        """Safe to repeat after any failure: MLflow drops a point that it already has exactly."""
        ended = self.ledger.store.metadata.ended
        count = self.log_new_iterations()
        if self._shown != (count, ended) and (last or time.monotonic() > self._files_due):
            began = time.monotonic()
            self._log_table()
            self._log_answer()
            if ended:
                # MLflow shows the end less the start, and the start is when logging began.
                end = self.started + max(int(1000 * self.ledger.store.metadata.elapsed), 1)
                self.client.set_terminated(self.id, _STATUS[ended.status], end)
            else:
                self.client.update_run(self.id, "RUNNING")
            self._shown = count, ended
            self._files_due = time.monotonic() + 20 * (time.monotonic() - began)

    def log_new_iterations(self) -> int:
        """Returns how many there are in all."""
        count = len(self.progress.update().rows)
        for first in range(self.synced, count, 500):
            self._log_iterations(first, min(first + 500, count))
        return count

    def _log_iterations(self, first: int, end: int) -> None:
        metrics = []
        for step in range(first, end):
            trial = self.progress.trials[step]
            own = {f"metrics/{safe_key(name)}": value for name, value in trial.metrics.items()}
            moment = int(1000 * (trial.finished or 0))
            metrics += [
                Metric(key, value, moment, step)
                for key, value in (self.progress.rows[step] | own).items()
            ]
        self.client.log_batch(self.id, metrics)
        self.children.complete(self.progress.trials[first:end])
        partition = partition_tag(self.progress.partitions[trial.partition_id or 0])
        tags = [RunTag("partition", partition), RunTag(_SYNCED, str(end))]
        self.client.log_batch(self.id, tags=tags)
        self.synced = end

    def _log_table(self) -> None:
        texts = {i: json.dumps(p, ensure_ascii=False) for i, p in self.progress.partitions.items()}
        columns = ["iteration", "partition", "value", "trial", "status", "partition_id"]
        data = [
            [t.iteration, texts[t.partition_id or 0], t.value, t.id, t.status, t.partition_id]
            for t in self.progress.trials
        ]
        put_table(self.client, self.id, "iterations.json", columns, data)

    def _log_answer(self) -> None:
        if self.ledger.front():
            self.client.log_text(self.id, strict_json(answer(self.ledger), indent=2), "best.json")
        for kind, keys in (("confirm", ("gain", "low", "high")), ("simplify", ("value",))):
            if found := checked(self.ledger, kind):
                self.client.log_dict(self.id, check_record(self.ledger, found), f"{kind}.json")
                moment = int(1000 * (self.progress.trials[-1].finished or 0))
                self.client.log_batch(
                    self.id, [Metric(f"{kind}/{k}", getattr(found, k), moment, 0) for k in keys]
                )
        self.client.set_tag(self.id, NOTE, of_study(self.progress))

    def log_report(self) -> None:
        """The pictures and the report, which take seconds: once a run has ended."""
        from orchestrator.analysis.report.figures import Figures
        from orchestrator.analysis.report.html import render

        ended = self.ledger.store.metadata.ended
        stopped = ended and ended.status == "interrupted"
        if self.synced and self._reported != str(self.synced) and not stopped:
            figures = Figures(self.ledger)
            for name in {"partition", "curves"}.intersection(figures.worth_showing()):
                self.client.log_figure(self.id, figures.draw(name), f"{name}.png")
            if curves := self.ledger.curves().by_trial:
                points = {str(trial): curve.as_dict() for trial, curve in curves.items()}
                self.client.log_dict(self.id, points, "curves.json")
            self.client.log_text(self.id, render(self.folder), "report.html")
            self.client.set_tag(self.id, _REPORTED, str(self.synced))
