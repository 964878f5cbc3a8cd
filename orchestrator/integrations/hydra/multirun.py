"""Runs the jobs of `addbo run -m` as one sweep, for the launcher that Hydra hands them to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from orchestrator.errors import UserError
from orchestrator.integrations.hydra.app_secrets import save_concealed
from orchestrator.integrations.hydra.studies import result_in, study_config
from orchestrator.integrations.hydra.sweeps import SweepJob, plan_sweep
from orchestrator.launch.plan import Plan
from orchestrator.launch.sweep import SweepFailed

RunSweep = Callable[[Path, Sequence[Plan]], None]  # takes the sweep's folder and its studies

# Hydra makes the launcher from a config, so the command cannot pass it a function.
_run_sweep: ContextVar[RunSweep | None] = ContextVar("run_sweep", default=None)


@contextmanager
def run_by(run_sweep: RunSweep | None) -> Iterator[None]:
    """Inside this block, `launch` runs its sweep by that function."""
    token = _run_sweep.set(run_sweep)
    try:
        yield
    finally:
        _run_sweep.reset(token)


def launch(
    function: TaskFunction,
    context: HydraContext,
    master: DictConfig,
    configs: Sequence[DictConfig],
    overrides: Sequence[Sequence[str]],
) -> list[JobReturn]:
    """`master` is the multirun's own config. Each job has one of `configs` and of `overrides`."""
    run_sweep = _run_sweep.get()
    if run_sweep is None:
        raise UserError("addbo_studies is for `addbo run`. Use hydra/launcher=addbo")
    studies = [study_config(config, master.hydra) for config in configs]
    folder, plans = plan_sweep(list(map(SweepJob, overrides, studies)))
    jobs = [
        _StudyJob(context, config, plan.out) for config, plan in zip(configs, plans, strict=True)
    ]
    for job in jobs:
        job.start(function)
    distinct = {plan.out: plan for plan in plans}
    try:
        run_sweep(folder, list(distinct.values()))
    except Exception as error:
        for job in jobs:
            job.end(_error_of(job.folder, error))
        raise
    return [job.end(None) for job in jobs]


def _error_of(folder: Path, error: Exception) -> Exception | None:
    """What the sweep's error means for one of its studies."""
    if not isinstance(error, SweepFailed):
        return error
    reason = error.errors.get(folder)
    return UserError(reason) if reason else None


class _StudyJob:
    """Does for one study of a sweep what Hydra's `run_job` does around an app's function.

    That cannot be used, since a sweep's studies run side by side, from one call.
    """

    def __init__(self, context: HydraContext, config: DictConfig, folder: Path) -> None:
        self.callbacks = context.callbacks
        self.config = config
        self.folder = folder
        config.hydra.runtime.output_dir = str(folder)
        self.returned = JobReturn(
            overrides=list(config.hydra.overrides.task),
            cfg=OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]),
            hydra_cfg=OmegaConf.masked_copy(config, "hydra"),
            working_dir=str(Path.cwd()),
            task_name=config.hydra.job.name,
        )

    def start(self, function: TaskFunction) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if subdir := self.config.hydra.output_subdir:
            self._save_configs(self.folder / subdir)
        HydraConfig.instance().set_config(self.config)
        self.callbacks.on_job_start(config=self.config, task_function=function)

    def end(self, error: Exception | None) -> JobReturn:
        self.returned.status = JobStatus.FAILED if error else JobStatus.COMPLETED
        if error:
            self.returned.return_value = error
        elif self.config.hydra.callbacks:  # only they see it, and a large sweep is slow to read
            self.returned.return_value = result_in(self.folder)
        HydraConfig.instance().set_config(self.config)
        self.callbacks.on_job_end(config=self.config, job_return=self.returned)
        return self.returned

    def _save_configs(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_concealed(self.returned.cfg, folder / "config.yaml")
        save_concealed(self.returned.hydra_cfg, folder / "hydra.yaml")
        save_concealed(self.config.hydra.overrides.task, folder / "overrides.yaml")
