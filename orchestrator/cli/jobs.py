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
from typing import Any

from orchestrator.cli import inspect, mlflow
from orchestrator.errors import UserError
from orchestrator.launch.plan import Plan
from orchestrator.secrecy import variables
from orchestrator.storage import archive
from orchestrator.storage.copies import copy_studies
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import study_folders

JOB_FILE = "job.json"
PAYLOAD = "addbo_submission"  # a package, because that is how Ray ships a second folder
PACKED = "addbo-packed:"


def _last_job(folder: Path) -> Any:
    """None if the folder was never submitted."""
    from orchestrator.execution.ray.jobs import Job

    file = folder / JOB_FILE
    try:
        return Job(**json.loads(file.read_text())) if file.exists() else None
    except (TypeError, ValueError):
        raise UserError(f"{file} is damaged, or is not addbo's. Move it away") from None


def _client(folder: Path) -> Any:
    from orchestrator.execution.ray.jobs import Jobs

    if (job := _last_job(folder)) is None:
        raise UserError(f"{folder} was never submitted with ray=job")
    for study in study_folders(folder)[:1]:
        variables.recall(Store(study).metadata.config)
    return Jobs(job)


def submit(folder: Path, plans: Sequence[Plan]) -> None:
    """Follows the folder's job if that is still running, and otherwise starts one."""
    from orchestrator.execution.ray.jobs import Job, Jobs

    ray = plans[0].run.ray
    name = re.sub(r"[^\w.-]", "_", folder.name, flags=re.ASCII)[:60]
    place = f"{ray.storage}/{name}-{uuid.uuid4().hex[:8]}"
    job = _last_job(folder) or Job(ray.address, ray.python, place, {})
    if job.folder.rpartition("/")[0] != ray.storage:
        raise UserError(
            f"{folder} is stored in {job.folder} on the cluster. To use {ray.storage}, "
            f"`addbo fetch` it, then delete {folder / JOB_FILE}"
        )
    job = replace(job, address=ray.address, python=ray.python, runtime_env=ray.runtime_env)
    if Jobs(job).is_running():
        print("Its job is still running, with the settings that it was given.", file=sys.stderr)
    else:
        for plan in plans:
            with plan.opened():
                pass
        job = replace(job, id=f"addbo-{name}-{uuid.uuid4().hex[:8]}")
        with TemporaryDirectory() as scratch:
            copy_studies(folder, Path(scratch, PAYLOAD, "studies"))
            Path(scratch, PAYLOAD, "__init__.py").touch()
            environment = ray.environment(plans[0].run.upload)
            modules = [*environment.get("py_modules", ()), str(Path(scratch, PAYLOAD))]
            (folder / JOB_FILE).write_text(json.dumps(asdict(job)))
            excludes = [e for e in environment.get("excludes", ()) if not e.startswith(FILE_NAME)]
            Jobs(job).start(environment | {"py_modules": modules, "excludes": excludes})
    if ray.detach:
        _say_detached(folder, job)
    else:
        attach(folder)


def _say_detached(folder: Path, job: Any) -> None:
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
    packed = _client(folder).ask_head("pack").partition(PACKED)[2].partition("\n")[0]
    with TemporaryDirectory() as scratch:
        archive.unpack(base64.b64decode(packed), Path(scratch))
        copy_studies(Path(scratch), folder, files=True)
    inspect.status(folder)
    config = Store(study_folders(folder)[0]).metadata.config
    if config and config["mlflow"]["enabled"]:
        mlflow.sync(folder, [])
    return 0
