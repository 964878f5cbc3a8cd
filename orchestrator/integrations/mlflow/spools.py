"""Forwards what trials logged while the study's run could not be reached. See `tracker`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Param, Run, RunTag
from mlflow.store.tracking.file_store import FileStore

from orchestrator.integrations.mlflow.backend import find_or_create
from orchestrator.integrations.mlflow.environment import variables
from orchestrator.integrations.mlflow.tracker import PARENT, SPOOLS, TRIAL

SOURCE = "addbo.spooled"  # the tag of a forwarded run: its id in the spool
_NOT_COPIED = PARENT, "mlflow.runName"


@dataclass(frozen=True)
class Spooled:
    """A run in a spool."""

    store: FileStore
    run: Run

    @property
    def trial(self) -> str | None:
        return self.run.data.tags.get(TRIAL)

    def files(self) -> dict[Path, str | None]:
        """Its folders of artifacts and models, each with its place among a run's artifacts.

        The paths that the spool has recorded may be those of another node.
        """
        experiment = Path(self.store.root_directory, self.run.info.experiment_id)
        found: dict[Path, str | None] = {experiment / self.run.info.run_id / "artifacts": None}
        for output in self.run.outputs.model_outputs if self.run.outputs else []:
            name = self.store.get_logged_model(output.model_id).name
            found[experiment / "models" / output.model_id / "artifacts"] = name
        return {folder: place for folder, place in found.items() if any(folder.glob("*"))}

    def forward(self, client: MlflowClient, experiment: str, tags: dict[str, str]) -> Run:
        """Copies all but its files. A repeat doubles nothing."""
        info, data = self.run.info, self.run.data
        tags = tags | {SOURCE: info.run_id}
        key, started = f"{tags[PARENT]}/{info.run_id}", info.start_time / 1000
        copy = find_or_create(client, experiment, key, info.run_name, tags, started).info.run_id
        client.log_batch(
            copy,
            [m for name in data.metrics for m in self.store.get_metric_history(info.run_id, name)],
            [Param(*pair) for pair in data.params.items()],
            [RunTag(*pair) for pair in data.tags.items() if pair[0] not in _NOT_COPIED],
        )
        if self.run.inputs and self.run.inputs.dataset_inputs:
            client.log_inputs(copy, self.run.inputs.dataset_inputs)
        status = "FINISHED" if info.status == "RUNNING" else info.status
        client.set_terminated(copy, status, info.end_time)
        return client.get_run(copy)


def spooled_in(folder: Path | None) -> list[Spooled]:
    """The runs in the spools of a trial's folder or a study's, in the order of their starts."""
    if folder is None:
        return []
    found = []
    for spool in [*folder.glob(f"{SPOOLS}/*"), *folder.glob(f"repeat-*/{SPOOLS}/*")]:
        with variables({"MLFLOW_ALLOW_FILE_STORE": "true"}):
            store = FileStore(str(spool))
        for record in spool.glob("[0-9]*/*/meta.yaml"):
            with suppress(Exception):  # a run that is half written must not hold up the others
                found.append(Spooled(store, store.get_run(record.parent.name)))
    return sorted(found, key=lambda spooled: spooled.run.info.start_time)
