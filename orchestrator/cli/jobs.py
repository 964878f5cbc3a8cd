"""Submitting a study or a sweep as a Ray job, following it, and bringing it home."""

import base64
import json
import re
import shlex
import sys
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from orchestrator.cli import inspect, mlflow
from orchestrator.errors import UserError
from orchestrator.execution.settings import RaySettings
from orchestrator.launch.copies import copy_studies
from orchestrator.launch.plan import Plan
from orchestrator.secrecy import variables
from orchestrator.storage import archive
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import study_folders

if TYPE_CHECKING:  # Ray is slow to import, and most commands do without it
    from orchestrator.execution.ray.jobs import Job, Jobs

JOB_FILE = "job.json"
PAYLOAD = "addbo_submission"  # a package, because that is how Ray ships a second folder
PACKED = "addbo-packed:"  # begins the line of the head's output that holds its studies


def _last_job(folder: Path) -> "Job | None":
    """None if the folder was never submitted."""
    from orchestrator.execution.ray.jobs import Job

    file = folder / JOB_FILE
    try:
        return Job(**json.loads(file.read_text())) if file.exists() else None
    except (TypeError, ValueError):
        raise UserError(f"{file} is damaged, or is not addbo's. Move it away") from None


def _client(folder: Path) -> "Jobs":
    from orchestrator.execution.ray.jobs import Jobs

    job = _last_job(folder)
    if job is None:
        raise UserError(f"{folder} was never submitted with ray=job")
    if studies := study_folders(folder):  # the address may refer to a secret in the config's file
        variables.recall(Store(studies[0]).metadata.config)
    return Jobs(job)


def submit(folder: Path, plans: Sequence[Plan]) -> None:
    """Follows the folder's job if that is still running, and otherwise starts one."""
    from orchestrator.execution.ray.jobs import Jobs

    ray = plans[0].run.ray
    job = _job_for(folder, ray)
    if Jobs(job).is_running():
        print("Its job is still running, with the settings that it was given.", file=sys.stderr)
    else:
        job = replace(job, id=f"addbo-{_unique_name(folder)}")
        _start(job, folder, plans)
    if ray.detach:
        _say_detached(folder, job)
    else:
        attach(folder)


def _unique_name(folder: Path) -> str:
    readable = re.sub(r"[^\w.-]", "_", folder.name, flags=re.ASCII)[:60]
    return f"{readable}-{uuid.uuid4().hex[:8]}"


def _job_for(folder: Path, ray: RaySettings) -> "Job":
    """With today's settings, in the place on the cluster that the folder has or now gets."""
    from orchestrator.execution.ray.jobs import Job

    job = _last_job(folder)
    if job is None:
        job = Job(ray.address, ray.python, f"{ray.storage}/{_unique_name(folder)}", {})
    if job.folder.rpartition("/")[0] != ray.storage:
        raise UserError(
            f"{folder} is stored in {job.folder} on the cluster. To use {ray.storage}, "
            f"`addbo fetch` it, then delete {folder / JOB_FILE}"
        )
    return replace(job, address=ray.address, python=ray.python, runtime_env=ray.runtime_env)


def _start(job: "Job", folder: Path, plans: Sequence[Plan]) -> None:
    """Sends a copy of the studies along with the job."""
    from orchestrator.execution.ray.jobs import Jobs

    for plan in plans:
        plan.record()
    run = plans[0].run
    with TemporaryDirectory() as scratch:
        payload = Path(scratch, PAYLOAD)
        copy_studies(folder, payload / "studies")
        (payload / "__init__.py").touch()
        environment = run.ray.environment(run.upload)
        environment["py_modules"] = [*environment.get("py_modules", ()), str(payload)]
        environment["excludes"] = [  # they apply to the payload too, which needs its databases
            pattern
            for pattern in environment.get("excludes", ())
            if not pattern.startswith(FILE_NAME)
        ]
        (folder / JOB_FILE).write_text(json.dumps(asdict(job)))
        Jobs(job).start(environment)


def _say_detached(folder: Path, job: "Job") -> None:
    quoted = shlex.quote(str(folder))
    print(
        "The job goes on.\n"
        f"  Follow it:  addbo attach {quoted}\n"
        f"  Copy it:    addbo fetch {quoted}\n"
        f"  Stop it:    ray job stop --address {job.address} {job.id}",
        file=sys.stderr,
    )


def attach(folder: Path) -> int:
    """Follow a submitted job, then fetch its study. Ctrl-C leaves the job running."""
    client = _client(folder)
    if client.status() is None:
        raise UserError(f"the cluster does not know the job. `addbo resume {folder}` continues it")
    try:
        problem = client.follow(sys.stderr.write)
    except KeyboardInterrupt:
        _say_detached(folder, client.job)
        raise
    fetch(folder)
    if problem:
        raise UserError(problem)
    return 0


def fetch(folder: Path) -> int:
    """Bring a submitted job's study home, and sync MLflow."""
    output = _client(folder).ask_head("pack")
    _, _, after_mark = output.partition(PACKED)
    packed, _, _ = after_mark.partition("\n")
    with TemporaryDirectory() as scratch:
        archive.unpack(base64.b64decode(packed), Path(scratch))
        copy_studies(Path(scratch), folder, files=True)
    inspect.status(folder)
    config = Store(study_folders(folder)[0]).metadata.config
    if config and config["mlflow"]["enabled"]:
        mlflow.sync(folder, [])
    return 0
