"""The studies of `addbo run` as Hydra's jobs: Hydra's settings for them, and its callbacks."""

import os
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, RunMode, TaskFunction
from omegaconf import DictConfig, OmegaConf

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.records import answer_record
from orchestrator.engine.engine import snapshot_of
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.app_secrets import save_concealed
from orchestrator.integrations.hydra.overlap import refuse_overlaps

SCRATCH = "ADDBO_HYDRA_DIR"  # the variable with the default `hydra.sweep.dir`
_INSTEAD = {
    "job.env_set": "use task.env, or set the variable before you start addbo",
    "job.env_copy": "use task.env, or ray.runtime_env",
    "job.chdir": "a trial runs in task.root",
    "sweeper.max_batch_size": "as many studies run at once as Ray has room for",
}


def check_settings(hydra: DictConfig) -> None:
    """Refuses those of Hydra's settings that could not take effect."""
    for key, advice in _INSTEAD.items():
        if OmegaConf.select(hydra, key):
            raise UserError(f"`addbo run` does not take hydra.{key}: {advice}")
    if hydra.mode != RunMode.MULTIRUN:
        return
    if not hydra.launcher._target_.endswith(".StudyLauncher"):
        raise UserError("`addbo run -m` does not take another hydra/launcher: choose with ray=")
    sweep: Any = OmegaConf.to_container(hydra.sweep)
    if sweep["subdir"] != "${hydra.job.num}":
        raise UserError("`addbo run` does not take hydra.sweep.subdir: it names a sweep's studies")


def chosen_folder(hydra: DictConfig) -> str | None:
    """The folder that the user has given to Hydra, which stands for `out`."""
    if hydra.mode == RunMode.MULTIRUN:
        return None if hydra.sweep.dir == os.environ.get(SCRATCH) else str(hydra.sweep.dir)
    return None if hydra.run.dir == "." else str(hydra.run.dir)


def is_addbo_run(master: DictConfig) -> bool:
    return any(source.path == "orchestrator.conf" for source in master.hydra.runtime.config_sources)


def check_sweep(master: DictConfig, context: HydraContext) -> None:
    check_settings(master.hydra)
    for key in master.hydra.launcher:
        if key != "_target_":
            raise UserError(f"`addbo run` does not take hydra.launcher.{key}: use ray and trial")
    loader = context.config_loader
    params = master.hydra.sweeper.get("params") or {}
    lines = [*(f"{key}={value}" for key, value in params.items()), *master.hydra.overrides.task]
    parsed = OverridesParser.create(loader).parse_overrides(lines)
    by_key = {override.get_key_element(): override for override in parsed}  # as Hydra's sweeper
    swept = [key for key, override in by_key.items() if override.is_sweep_override()]
    refuse_overlaps(list(by_key.values()), swept, lambda key: bool(loader.get_group_options(key)))


def result_in(folder: Path) -> Any:
    """What a job returns: as `addbo best --json` has it, or None without a best trial."""
    snapshot = snapshot_of(folder)
    answer = Answer.of(snapshot)
    return answer_record(snapshot, answer) if answer.trials else None


class StudyJob:
    """Does for one study of a sweep what Hydra's `run_job` does around an app's function.

    That cannot be used, since a sweep's studies run side by side, from one call.
    """

    def __init__(self, context: HydraContext, config: DictConfig, folder: Path) -> None:
        self.callbacks, self.config, self.folder = context.callbacks, config, folder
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
