"""Runs any Hydra app's jobs as Ray tasks."""

import atexit
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.ray.calls import call, relay_here
from orchestrator.execution.ray.capacity import check_fit
from orchestrator.execution.ray.session import connected
from orchestrator.execution.settings import MAX_PARALLEL, Needs, RaySettings
from orchestrator.integrations.hydra.job import relay

_session = ExitStack()  # a sweeper launches many batches, and Ray should start once
atexit.register(_session.close)


def _run(
    function: TaskFunction, context: HydraContext, config: DictConfig, state: Any, home: Any
) -> JobReturn:
    """Runs one job on a worker. `home` relays its calls to the submitting node."""
    setup_globals()
    relay.set(home)
    Singleton.set_state(state)  # the app's config store and its OmegaConf resolvers
    HydraConfig.instance().set_config(config)
    return run_job(function, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)


def _crashed(context: HydraContext, config: DictConfig, failure: TrialFailure) -> JobReturn:
    """The job's process is gone, so its callbacks hear of its end here."""
    returned = JobReturn(
        overrides=list(config.hydra.overrides.task),
        cfg=OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]),
        hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
        task_name=config.hydra.job.name,
        status=JobStatus.FAILED,
        _return_value=failure,
    )
    context.callbacks.on_job_end(config=config, job_return=returned)
    return returned


def launch(
    function: TaskFunction,
    context: HydraContext,
    configs: Sequence[DictConfig],
    ray: RaySettings,
    needs: Needs,
) -> list[JobReturn]:
    """Runs a job for each config. One that crashes fails alone."""
    _session.enter_context(connected(ray, Path.cwd()))
    check_fit(needs, 1)
    state = Singleton.get_state()
    stop = threading.Event()

    def job(config: DictConfig) -> JobReturn:
        try:
            return call(needs, stop, _run, function, context, config, state, relay_here())
        except TrialFailure as failure:
            return _crashed(context, config, failure)

    with ThreadPoolExecutor(MAX_PARALLEL) as pool:
        try:
            return list(pool.map(job, configs))
        finally:
            stop.set()
