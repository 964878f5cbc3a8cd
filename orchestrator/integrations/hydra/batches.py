"""Hands a batch of trials to the app's launcher, and reads what comes back."""

from concurrent.futures import BrokenExecutor
from itertools import groupby
from typing import Any

from hydra.core.utils import JobStatus

from orchestrator.integrations.hydra.job import Batch, failure
from orchestrator.integrations.hydra.search import Search
from orchestrator.problem.results import judge
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Outcome, Trial


def launch_batch(app: Any, search: Search, batch: Batch, ledger: Ledger) -> list[Outcome]:
    """A launcher numbers its jobs in a row, and a job's folder is named by its number. So trials
    whose ids are apart, as after a resume, are launched apart."""

    def launch(trials: list[Trial]) -> list[Outcome]:
        try:
            jobs = app.launch(list(map(search.overrides, trials)), trials[0].id, batch.run)
        except BrokenExecutor:  # one job's crash ends them all, so each is tried alone
            if len(trials) == 1:
                return [Outcome(error="its process crashed or was killed")]
            waiting = {trial.id for trial in ledger.trials() if trial.status == "pending"}
            return [launch([t])[0] if t.id in waiting else Outcome() for t in trials]
        return [
            judge(batch.goal, job.return_value)
            if job.status == JobStatus.COMPLETED
            else failure(job._return_value)
            for job in jobs
        ]

    rows = groupby(enumerate(batch.trials.values()), lambda pair: pair[1].id - pair[0])
    return [outcome for _, row in rows for outcome in launch([trial for _, trial in row])]
