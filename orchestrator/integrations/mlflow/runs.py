"""What a study's MLflow run holds."""

import hashlib
import io
import json
import math
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.checked import checked
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.records import answer_record, check_record
from orchestrator.analysis.sweeps import final_row, fix_references, fix_sweep_references
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.engine import Engine
from orchestrator.integrations.mlflow.backend import (
    check_active,
    connect,
    find_or_create,
    named_destination,
    users_run,
)
from orchestrator.integrations.mlflow.children import TrialRuns
from orchestrator.integrations.mlflow.descriptions import NOTE, of_study
from orchestrator.integrations.mlflow.follower import ML_VIEW
from orchestrator.integrations.mlflow.keys import leaves, partition_tag, safe_key
from orchestrator.integrations.mlflow.parent import SweepRun
from orchestrator.integrations.mlflow.tracker import PARENT, Place, announce
from orchestrator.integrations.mlflow.uploads import Uploads
from orchestrator.secrecy.references import each_text
from orchestrator.secrecy.urls import without_password
from orchestrator.space.options import strict_json
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.metadata import End, differences
from orchestrator.storage.sweep import is_sweep

_SYNCED = "addbo.iterations"
_REPORTED = "addbo.reported"
_MEASURED = "addbo.hypervolumes"
_FEW = 10  # trials: a run that is interrupted sooner leaves the reference point to the next
_PACKAGES = ("addbo", "numpy", "scipy", "numba", "ray", "mlflow", "hydra-core")
_STATUS = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}


def _png(figure: Any) -> bytes:
    """Drawn here, since Matplotlib must not run on the thread of the uploads as well."""
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return stream.getvalue()


class StudyRun:
    def __init__(self, folder: Path, uploads: Uploads, sweep: SweepRun | None) -> None:
        self.folder, self.engine = folder, Engine.open(folder)
        self.progress, self.uploads = Progress(self.engine.snapshot()), uploads
        store = self.engine.store
        target = named_destination(store)
        self.client, self.experiment = connect(*target)
        key, name = store.metadata.id, store.metadata.name or folder.name
        parent = users_run(self.client, self.experiment, store.metadata.mlflow_parent)
        tags = {PARENT: parent} if parent else {}
        if sweep:
            name, tags = sweep.names.get(folder.name, name), sweep.tags_for(folder.name)
        with FileLock(folder / ".mlflow.lock"):
            run = find_or_create(self.client, self.experiment, key, name, tags)
            first = Path(run.data.tags.get("study", folder))
            if (first / FILE_NAME).exists() and not first.samefile(folder):  # this is a copy of it
                key = hashlib.sha256(f"{key}{folder}".encode()).hexdigest()
                run = find_or_create(self.client, self.experiment, key, name, tags)
        self.id, self.started = run.info.run_id, run.info.start_time
        self.place = Place(target.uri, self.experiment, self.id)
        announce(folder, self.place)
        self.children = TrialRuns(self.client, self.experiment, self.id, self.progress, uploads)
        self.synced = int(run.data.tags.get(_SYNCED, 0))
        self._measured = int(run.data.tags.get(_MEASURED, 0))
        self._shown: tuple[int, Any] | None = None  # what the status and the files reflect
        self._files_due = 0.0
        self._reported = run.data.tags.get(_REPORTED)
        self._describe(run.data.params)
        if self.synced:
            self.children.send_unsent()

    def links(self) -> dict[str, str]:
        """The paths in the UI of its own page, and of its experiment's."""
        runs = f"/#/experiments/{self.experiment}/runs"
        return {"run": f"{runs}/{self.id}/model-metrics{ML_VIEW}", "runs": runs + ML_VIEW}

    def check_experiment(self) -> None:
        check_active(self.client.get_experiment(self.experiment))

    def _describe(self, logged: dict[str, str]) -> None:
        """A param cannot change, so a setting that has changed becomes a tag."""
        identity = self.engine.snapshot().identity.spec()
        config = self.engine.store.metadata.config
        config = each_text(config or identity, lambda text, _: without_password(text))
        settings = leaves(config | {"optimizer": identity["optimizer"]})
        params = [Param(key, value) for key, value in settings.items() if key not in logged]
        tags = {f"now.{k}": b for k, a, b in differences(logged, settings) if a and b}
        tags |= {f"version.{name}": version(name) for name in _PACKAGES}
        tags |= {"version.python": platform.python_version(), "study": str(self.folder)}
        self.client.log_batch(self.id, params=params, tags=[RunTag(*tag) for tag in tags.items()])
        self.uploads.put_dict(self.client, self.id, config, "config.yaml")

    def sync(self, *, last: bool) -> None:
        """Safe to repeat after any failure: MLflow drops a point that it already has exactly."""
        ended = self.engine.store.metadata.ended
        count = self.log_new_iterations()
        if last:
            self._fix_reference()
        self._log_hypervolumes()
        if last:
            self.children.forward_others()
        if self._shown != (count, ended) and (last or time.monotonic() > self._files_due):
            began = time.monotonic()
            self._log_table()
            self._log_answer()
            if last:
                self._end_on_the_answer()
            if ended:
                # MLflow shows the end less the start, and the start is when logging began.
                end = self.started + max(int(1000 * self.engine.store.metadata.elapsed), 1)
                self.client.set_terminated(self.id, _STATUS[ended.status], end)
            else:
                self.client.update_run(self.id, "RUNNING")
            self._shown = count, ended
            self._files_due = time.monotonic() + 20 * (time.monotonic() - began)

    def log_new_iterations(self) -> int:
        """Returns how many there are in all."""
        count = len(self.progress.update(self.engine.snapshot()).rows)
        for first in range(self.synced, count, 500):
            self._log_iterations(first, min(first + 500, count))
        return count

    def _log_iterations(self, first: int, end: int) -> None:
        metrics = []
        for step in range(first, end):
            trial = self.progress.trials[step]
            row = {k: v for k, v in self.progress.rows[step].items() if k != "hypervolume"}
            row |= {f"metrics/{safe_key(name)}": value for name, value in trial.metrics.items()}
            moment = int(1000 * (trial.finished or 0))
            metrics += [Metric(key, value, moment, step) for key, value in row.items()]
        self.client.log_batch(self.id, metrics)
        self.children.complete(self.progress.trials[first:end])
        partition = partition_tag(self.progress.partitions[trial.partition_id or 0])
        tags = [RunTag("partition", partition), RunTag(_SYNCED, str(end))]
        self.client.log_batch(self.id, tags=tags)
        self.synced = end

    def _fix_reference(self) -> None:
        if not self.progress.goal.several or self.progress.has_fixed_reference:
            return
        ended = self.engine.store.metadata.ended
        if len(self.progress.rows) < _FEW and ended and ended.status == End.INTERRUPTED:
            return
        if not is_sweep(self.folder.parent):
            fix_references([self.progress])
        elif self.progress.front.entrants.size:
            fix_sweep_references(self.folder.parent)
        self.progress.update(self.engine.snapshot())

    def _log_hypervolumes(self) -> None:
        """A point in MLflow cannot be changed, so the curve waits until its reference is fixed."""
        if self._measured >= len(self.progress.rows) or not self.progress.has_fixed_reference:
            return
        rows, trials = self.progress.rows, self.progress.trials
        points = [
            Metric(
                "hypervolume", rows[step]["hypervolume"], int(1000 * (trial.finished or 0)), step
            )
            for step, trial in enumerate(trials[self._measured :], self._measured)
        ]
        self.client.log_batch(self.id, points)
        reference = RunTag("hypervolume_reference", self.progress.front.describe_reference())
        self.client.log_batch(self.id, tags=[reference, RunTag(_MEASURED, str(len(rows)))])
        self._measured = len(rows)

    def _log_table(self) -> None:
        texts = {i: json.dumps(p, ensure_ascii=False) for i, p in self.progress.partitions.items()}
        columns = ["iteration", "partition", "value", "trial", "status", "partition_id"]
        data = [
            [t.iteration, texts[t.partition_id or 0], t.value, t.id, t.status, t.partition_id]
            for t in self.progress.trials
        ]
        self.uploads.put_table(self.client, self.id, "iterations.json", columns, data)

    def _log_answer(self) -> None:
        if (answer := Answer.of(self.progress.snapshot)).trials:
            text = strict_json(answer_record(self.progress.snapshot, answer), indent=2)
            self.uploads.put_text(self.client, self.id, text, "best.json")
        for kind, keys in ((Kind.CONFIRM, ("gain", "low", "high")), (Kind.SIMPLIFY, ("value",))):
            if found := checked(self.progress.snapshot, kind):
                self.uploads.put_dict(
                    self.client,
                    self.id,
                    check_record(self.progress.snapshot, found),
                    f"{kind}.json",
                )
                moment = int(1000 * (self.progress.trials[-1].finished or 0))
                self.client.log_batch(
                    self.id, [Metric(f"{kind}/{k}", getattr(found, k), moment, 0) for k in keys]
                )
        self.client.set_tag(self.id, NOTE, of_study(self.progress))

    def _end_on_the_answer(self) -> None:
        """The table of runs shows the latest `best_value`, which must be the answer's."""
        if self.progress.goal.several or not self.synced:
            return
        value = final_row(self.progress).get("best_value", math.nan)
        logged = self.client.get_run(self.id).data.metrics.get("best_value", math.nan)
        if value != logged and not (math.isnan(value) and math.isnan(logged)):
            ended = self.progress.trials[self.synced - 1].finished or 0
            moment = int(1000 * max(time.time(), ended)) + 1  # of one step, the latest is shown
            self.client.log_metric(self.id, "best_value", value, moment, self.synced - 1)

    def log_report(self) -> None:
        """The pictures and the report, which take seconds: once a run has ended."""
        from orchestrator.analysis.report.figures import Figures
        from orchestrator.analysis.report.html import render

        ended = self.engine.store.metadata.ended
        stopped = ended and ended.status == End.INTERRUPTED
        if not self.synced or self._reported == str(self.synced) or stopped:
            return
        figures = Figures(self.progress.snapshot)
        names = {"partition", "curves"}.intersection(figures.worth_showing())
        pictures = {name: _png(figures.draw(name)) for name in names}
        curves = self.engine.snapshot().curves.by_trial
        points = {str(trial): curve.as_dict() for trial, curve in curves.items()}
        page, count = render(self.folder), str(self.synced)

        def send() -> None:
            for name, picture in pictures.items():
                self.client.log_stream(self.id, io.BytesIO(picture), f"{name}.png")
            if points:
                self.client.log_dict(self.id, points, "curves.json")
            self.client.log_text(self.id, page, "report.html")
            self.client.set_tag(self.id, _REPORTED, count)

        self.uploads.put(self.id, "report.html", send)
        self._reported = count
