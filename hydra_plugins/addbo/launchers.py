"""`hydra/launcher=addbo` for any app, and the launcher of `addbo run -m`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf, open_dict

Jobs = Sequence[Sequence[str]]


class RayLauncher(Launcher):
    """Each job is a Ray task: on a local Ray or, given an address, on that cluster."""

    def __init__(self, **settings: Any) -> None:
        self.settings: Any = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.context, self.function, self.config = hydra_context, task_function, config

    def compose(self, jobs: Jobs, first: int) -> list[DictConfig]:
        setup_globals()
        loader = self.context.config_loader
        configs = [loader.load_sweep_config(self.config, list(job)) for job in jobs]
        for number, config in enumerate(configs, first):
            with open_dict(config):
                config.hydra.job.id = config.hydra.job.num = number
        return configs

    def launch(self, job_overrides: Jobs, initial_job_idx: int) -> Sequence[JobReturn]:
        from orchestrator.execution.settings import Needs, RaySettings
        from orchestrator.integrations.hydra.launcher import launch

        given, address = self.settings, self.settings["address"]
        needs = Needs(cpus=given["cpus"], gpus=given["gpus"], resources=given["resources"])
        mode = "cluster" if address else "local"
        ray = RaySettings(mode=mode, address=address, runtime_env=given["runtime_env"])
        configs = self.compose(job_overrides, initial_job_idx)
        for config in configs:  # on a cluster, a job starts in a folder that Ray later deletes
            config.hydra.sweep.dir = str(Path(self.config.hydra.sweep.dir).absolute())
        return launch(self.function, self.context, configs, ray, needs)


class StudyLauncher(RayLauncher):
    """Each job is a study. Their loops stay on this node, and their work goes to the cluster."""

    def launch(self, job_overrides: Jobs, initial_job_idx: int) -> Sequence[JobReturn]:
        from orchestrator.cli.running import carry_out
        from orchestrator.integrations.hydra.compose import resolved
        from orchestrator.integrations.hydra.sweeps import plan_sweep

        configs = map(resolved, self.compose(job_overrides, initial_job_idx))
        carry_out(*plan_sweep(list(zip(job_overrides, configs, strict=True))), sweep=True)
        return [JobReturn(job, status=JobStatus.COMPLETED) for job in job_overrides]


_DEFAULTS: Any = {"address": None, "cpus": 1, "gpus": 0, "resources": {}, "runtime_env": {}}
_store = ConfigStore.instance().store
_store("addbo", {"_target_": f"{__name__}.RayLauncher", **_DEFAULTS}, "hydra/launcher")
_store("addbo_studies", {"_target_": f"{__name__}.StudyLauncher"}, "hydra/launcher")
