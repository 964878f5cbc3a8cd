"""A sweep's own MLflow run, under which its studies' runs are nested."""

from functools import cache
from pathlib import Path

from filelock import FileLock

from orchestrator.analysis.progress import sweep_table
from orchestrator.integrations.mlflow.backend import connect, find_or_create, put_table
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep, is_sweep


class SweepRun:
    def __init__(self, folder: Path, uri: str, experiment: str, parent: str | None) -> None:
        self.sweep = Sweep(folder)
        self.client, experiment = connect(uri, experiment)
        with FileLock(folder / ".mlflow.lock"):
            tags = {"sweep": str(folder)} | ({"mlflow.parentRunId": parent} if parent else {})
            run = find_or_create(self.client, experiment, self.sweep.id, folder.name, tags)
        self.id = run.info.run_id

    def finish(self) -> None:
        from orchestrator.analysis.report.html import render

        rows = sweep_table(self.sweep)
        columns = list(dict.fromkeys(key for row in rows for key in row))
        data = [[row.get(key) for key in columns] for row in rows]
        put_table(self.client, self.id, "summary.json", columns, data)
        self.client.log_text(self.id, render(self.sweep.folder), "report.html")
        states = {row["state"] for row in rows}
        status = (
            "FAILED" if "failed" in states else "KILLED" if states - {"finished"} else "FINISHED"
        )
        self.client.set_terminated(self.id, status)


_cached_run = cache(SweepRun)


def sweep_run(study: Path) -> SweepRun | None:
    """The run of the sweep that the study's folder is in, if it is in one."""
    if not is_sweep(study.parent):
        return None
    return _cached_run(
        study.parent, *destination(store := Store(study)), store.metadata.mlflow_parent
    )
