"""What a study's run says of its workloads."""

from dataclasses import asdict

from mlflow import MlflowClient
from mlflow.entities import Metric

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.workloads.findings import WorkloadFindings, gains_record
from orchestrator.integrations.mlflow.keys import milliseconds, safe_key
from orchestrator.integrations.mlflow.uploads import Uploads


class WorkloadLog:
    """Each workload's metric has a point wherever the answer's gains changed, not at each step."""

    def __init__(self, client: MlflowClient, run_id: str, uploads: Uploads) -> None:
        self._client = client
        self._run_id = run_id
        self._uploads = uploads
        self._logged: dict[str, float] = {}

    def log(self, progress: Progress, findings: WorkloadFindings) -> None:
        gains = findings.gains
        if not (gains and progress.trials):
            return
        record = {
            "gains": gains_record([gains], several=False),
            "conflicts": list(map(asdict, findings.conflicts)),
        }
        self._uploads.put_dict(self._client, self._run_id, record, "workloads.json")

        numbers = {f"gain/{safe_key(found.workload)}": found.gain for found in gains.workloads}
        numbers["worse_workloads"] = len(gains.worse)
        if numbers != self._logged:
            step, moment = len(progress.trials) - 1, milliseconds(progress.trials[-1].finished)
            metrics = [Metric(key, value, moment, step) for key, value in numbers.items()]
            self._client.log_batch(self._run_id, metrics)
            self._logged = numbers
