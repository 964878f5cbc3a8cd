"""A sweep's own MLflow run, under which its studies' runs are nested."""

from functools import cache
from pathlib import Path

from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag

from orchestrator.analysis.standings import contests
from orchestrator.analysis.sweeps import sweep_table
from orchestrator.integrations.mlflow.backend import (
    connect,
    find_or_create,
    named_destination,
    users_run,
)
from orchestrator.integrations.mlflow.descriptions import NOTE, of_sweep
from orchestrator.integrations.mlflow.keys import leaves, safe_key
from orchestrator.integrations.mlflow.uploads import Uploads
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep, is_sweep


class SweepRun:
    def __init__(self, folder: Path, uri: str, experiment: str, parent: str | None) -> None:
        self.sweep = Sweep(folder)
        self.client, experiment = connect(uri, experiment)
        parent = users_run(self.client, experiment, parent)
        with FileLock(folder / ".mlflow.lock"):
            tags = {"sweep": str(folder)} | ({"mlflow.parentRunId": parent} if parent else {})
            run = find_or_create(self.client, experiment, self.sweep.id, folder.name, tags)
        self.id, self.started = run.info.run_id, run.info.start_time
        self.labels, self.names = self.sweep.labels(), self.sweep.short_names()
        self._describe(run.data.params)

    def tags_for(self, study: str) -> dict[str, str]:
        """Of a study's run: its sweep, and the settings that tell it from the others."""
        own = {safe_key(key): value[:250] for key, value in self.labels.get(study, {}).items()}
        return own | {
            "mlflow.parentRunId": self.id,
            "sweep": self.sweep.folder.name,
            "sweep_id": self.sweep.id,
        }

    def _describe(self, logged: dict[str, str]) -> None:
        """Its params are what its studies share. What it varies can grow, so that is in tags."""
        first, *others = [leaves(study["config"]) for study in self.sweep.studies.values()] or [{}]
        shared = [
            key
            for key in first
            if key not in logged and all(own.get(key) == first[key] for own in others)
        ]
        keys = dict.fromkeys(key for own in self.labels.values() for key in own)
        swept = {
            key: dict.fromkeys(own.get(key, "") for own in self.labels.values()) for key in keys
        }
        tags = [
            RunTag(safe_key(f"swept.{key}"), ", ".join(values)[:8000])
            for key, values in swept.items()
        ]
        tags += [RunTag(NOTE, of_sweep(len(self.labels), []))] * (not logged)
        self.client.log_batch(self.id, params=[Param(key, first[key]) for key in shared], tags=tags)

    def finish(self, uploads: Uploads) -> None:
        from orchestrator.analysis.report.html import render

        rows = sweep_table(self.sweep)
        columns = list(dict.fromkeys(key for row in rows for key in row))
        data = [[row.get(key) for key in columns] for row in rows]
        uploads.put_table(self.client, self.id, "summary.json", columns, data)
        uploads.put_text(self.client, self.id, render(self.sweep.folder), "report.html")
        found = contests(self.sweep)
        self.client.set_tag(self.id, NOTE, of_sweep(len(rows), found))
        studies = [own for contest in found for alike in contest.settings.values() for own in alike]
        summary = {"studies": len(rows), "trials": (count := sum(len(own.rows) for own in studies))}
        self.client.log_batch(
            self.id, [Metric(*pair, self.started, count) for pair in summary.items()]
        )
        states = {row["state"] for row in rows}
        status = (
            "FAILED" if "failed" in states else "KILLED" if states - {"finished"} else "FINISHED"
        )
        trials = [trial for own in studies for trial in own.trials]
        span = max((t.finished or 0 for t in trials), default=0) - min(
            (t.started or 0 for t in trials), default=0
        )
        span = min(span, sum(own.snapshot.metadata.elapsed for own in studies))  # with pauses
        self.client.set_terminated(self.id, status, self.started + max(int(1000 * span), 1))


_cached_run = cache(SweepRun)


def sweep_run(study: Path) -> SweepRun | None:
    """The run of the sweep that the study's folder is in, if it is in one."""
    if not is_sweep(study.parent):
        return None
    store = Store(study)
    return _cached_run(study.parent, *named_destination(store), store.metadata.mlflow_parent)
