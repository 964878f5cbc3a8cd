"""A client of Ray's Jobs API."""

import asyncio
import shlex
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from orchestrator.errors import UserError
from orchestrator.execution.ray.join import check_reachable, explained
from orchestrator.secrecy import variables


@dataclass(frozen=True)
class Job:
    """A study's or a sweep's place on a cluster, and its latest submission there."""

    address: str
    python: str
    folder: str  # on the head
    runtime_env: dict[str, Any]  # what the user gave, which may be what installs addbo
    id: str = ""


class Jobs:
    """Starts a job on its cluster, follows it, and asks the head about its study."""

    def __init__(self, job: Job) -> None:
        self.job = job
        address = variables.resolved(job.address)
        if not address.startswith(("http://", "https://")):
            raise UserError(f"ray=job needs an address like http://head:8265, not {job.address}")
        check_reachable(address, "http://head:8265")
        with explained(job.address):
            self.client = JobSubmissionClient(address)

    def _submit(self, name: str, action: str, runtime_env: dict[str, Any]) -> None:
        words = [self.job.python, "-Pum", "orchestrator.cli.on_head"]
        command = shlex.join([*words, version("addbo"), action, self.job.folder])
        with explained(self.job.address):
            self.client.submit_job(entrypoint=command, submission_id=name, runtime_env=runtime_env)

    def start(self, runtime_env: dict[str, Any]) -> None:
        """Submits the job, with the values of all the variables that this process has resolved."""
        runtime_env = variables.resolved(runtime_env)
        given = runtime_env.get("env_vars", {}) | {variables.PARCEL: variables.parcel()}
        self._submit(self.job.id, "run", runtime_env | {"env_vars": given})

    def status(self) -> JobStatus | None:
        """None if the cluster does not know the job, as after its head has restarted."""
        with explained(self.job.address):
            known = {job.submission_id: job.status for job in self.client.list_jobs()}
        return known.get(self.job.id)

    def is_running(self) -> bool:
        return self.status() in (JobStatus.PENDING, JobStatus.RUNNING)

    def follow(self, show: Callable[[str], object]) -> str | None:
        """Streams the job's output until it ends. Returns what went wrong, if anything did."""

        async def stream() -> None:
            async for text in self.client.tail_job_logs(self.job.id):
                show(text)

        with explained(self.job.address):
            asyncio.run(stream())
        return self._problem(self.job.id)

    def _await_end(self, name: str) -> JobDetails:
        with explained(self.job.address):
            while True:
                info = self.client.get_job_info(name)
                if info.status.is_terminal():
                    return info
                time.sleep(0.2)

    def _problem(self, name: str) -> str | None:
        """Waits for that submission to end. Returns what went wrong, if anything did."""
        info = self._await_end(name)
        message = info.message or ""
        if "No module named 'orchestrator" in message or info.driver_exit_code == 127:
            raise UserError(
                f"the cluster's {self.job.python!r} is missing or has no addbo. Install addbo "
                f"{version('addbo')} on every node, or set ray.python or ray.runtime_env"
            )
        if info.status == JobStatus.SUCCEEDED:
            return None
        return f"the job {info.status.lower()}: {message.strip().splitlines()[-1]}"

    def ask_head(self, action: str) -> str:
        """Runs a short job, and returns its output."""
        name = f"addbo-{action}-{uuid.uuid4().hex[:12]}"
        self._submit(name, action, _resolved_as_far_as_possible(self.job.runtime_env))
        if problem := self._problem(name):
            raise UserError(problem)
        with explained(self.job.address):
            output = self.client.get_job_logs(name)
            self.client.delete_job(name)
        return output


def _resolved_as_far_as_possible(runtime_env: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the variables that have no value here. A job without trials can do without."""
    others = {key: value for key, value in runtime_env.items() if key != "env_vars"}
    resolved = variables.resolved(others)
    resolved["env_vars"] = {}
    for name, text in runtime_env.get("env_vars", {}).items():
        with suppress(UserError):
            resolved["env_vars"] |= variables.resolved({name: text})
    return resolved
