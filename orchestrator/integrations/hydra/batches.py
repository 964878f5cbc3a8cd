"""Hands a batch of trials to the app's launcher, and reads what comes back."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from orchestrator.engine.engine import Engine
from orchestrator.execution.folders import workload_folder
from orchestrator.execution.loop.batches import is_stored
from orchestrator.integrations.hydra.job import Batch, failure
from orchestrator.integrations.hydra.overrides import override
from orchestrator.integrations.hydra.search import Search
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.trial import Outcome, Trial

_FIRST_PROBE = 1_000_000_000  # a job number above every trial's, which an app can use as a seed


@dataclass(frozen=True)
class _Job:
    number: int
    trial: Trial
    overrides: list[str]


def launch_batch(app: Any, search: Search, batch: Batch, engine: Engine) -> list[Outcome]:
    """Gives the outcomes in the order of `batch.trials`."""
    jobs = list(_jobs(search, list(batch.trials.values()), app.folder, engine))
    batch = replace(batch, trials={job.number: job.trial for job in jobs})
    outcomes = {}
    for job in jobs:  # in a launcher, a config that cannot be composed would end the sweep
        if error := _composition_error(app, job):
            outcomes[job.number] = Outcome(error=error)
    composable = [job for job in jobs if job.number not in outcomes]
    for row in _rows(composable):
        numbers = [job.number for job in row]
        outcomes.update(zip(numbers, _launch(app, row, batch, engine), strict=True))
    return [outcomes[job.number] for job in jobs]


def _jobs(search: Search, trials: list[Trial], sweep_dir: Path, engine: Engine) -> Iterator[_Job]:
    """A probe, and a workload of a trial, each need a number and a folder of their own."""
    part_numbers = count(engine.store.parts.last_row())
    unused = (place for place in count() if not (sweep_dir / f"probe-{place}").exists())
    for trial in trials:
        if trial.is_probe:
            place = next(unused)
            folder = f"hydra.sweep.subdir=probe-{place}"
            yield _Job(_FIRST_PROBE + place, trial, [*search.overrides(trial), folder])
        elif trial.workload is not None:
            subdir = workload_folder(Path(str(trial.id)), trial.workload)
            folder = override("hydra.sweep.subdir", str(subdir))
            yield _Job(next(part_numbers), trial, [*search.overrides(trial), folder])
        else:
            yield _Job(trial.id, trial, search.overrides(trial))


def _composition_error(app: Any, job: _Job) -> str | None:
    try:
        app.compose(job.overrides)
    except (HydraException, OmegaConfBaseException) as error:
        reason = " ".join(f"{error} {error.__cause__ or ''}".split())
        return f"Hydra cannot compose its config: {reason}"[:2000]
    return None


def _rows(jobs: list[_Job]) -> list[list[_Job]]:
    """Splits the jobs into rows of consecutive numbers.

    A launcher counts up from the first number that it is given, and names each job's folder by its
    number. After a resume the numbers can have gaps, so each row needs a launch of its own.
    """
    rows: list[list[_Job]] = []
    for job in jobs:
        if rows and rows[-1][-1].number + 1 == job.number:
            rows[-1].append(job)
        else:
            rows.append([job])
    return rows


def _launch(app: Any, row: list[_Job], batch: Batch, engine: Engine) -> list[Outcome]:
    try:
        returns = app.launch([job.overrides for job in row], row[0].number, batch.run)
    except BrokenExecutor:
        if len(row) == 1:
            return [Outcome(error="its process crashed or was killed")]
        return [_after_crash(app, job, batch, engine) for job in row]
    return [_outcome(batch.goal, returned) for returned in returns]


def _outcome(goal: Goal, returned: JobReturn) -> Outcome:
    if returned.status == JobStatus.COMPLETED:
        return judge(goal, returned.return_value)
    return failure(returned._return_value)  # the public property would raise the error


def _after_crash(app: Any, job: _Job, batch: Batch, engine: Engine) -> Outcome:
    """One job's crash ends them all, so each that has not stored a result is tried alone."""
    if job.trial.is_probe or not is_stored(job.trial, engine.trial(job.trial.id)):
        return _launch(app, [job], batch, engine)[0]
    return Outcome()  # it is ignored, since the job has stored its result
