"""The studies of `addbo run` as Hydra's jobs: which of Hydra's settings apply to them."""

import os
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.records import answer_record
from orchestrator.config.stored import Config
from orchestrator.engine.engine import snapshot_of
from orchestrator.errors import UserError
from orchestrator.integrations.hydra.groups import PACKAGE
from orchestrator.integrations.hydra.overlap import refuse_overlaps
from orchestrator.integrations.hydra.resolving import resolved

SCRATCH = "ADDBO_HYDRA_DIR"  # the variable with the default `hydra.sweep.dir`
# What to do instead, for each of Hydra's settings that cannot take effect.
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


def study_config(config: DictConfig, hydra: DictConfig) -> Config:
    """A job's config as plain data. `hydra` has Hydra's own settings."""
    study = resolved(config)
    return study | {"out": study["out"] or _chosen_folder(hydra)}


def _chosen_folder(hydra: DictConfig) -> str | None:
    """The folder that the user has given to Hydra, which stands for `out`."""
    if hydra.mode == RunMode.MULTIRUN:
        return None if hydra.sweep.dir == os.environ.get(SCRATCH) else str(hydra.sweep.dir)
    return None if hydra.run.dir == "." else str(hydra.run.dir)


def is_addbo_run(master: DictConfig) -> bool:
    return any(source.path == PACKAGE for source in master.hydra.runtime.config_sources)


def check_sweep(master: DictConfig, context: HydraContext) -> None:
    """Refuses a multirun with settings or overrides that would be ignored."""
    check_settings(master.hydra)
    for key in master.hydra.launcher:
        if key != "_target_":
            raise UserError(f"`addbo run` does not take hydra.launcher.{key}: use ray and trial")
    loader = context.config_loader
    params = master.hydra.sweeper.get("params") or {}
    lines = [f"{key}={value}" for key, value in params.items()]
    lines += master.hydra.overrides.task
    parsed = OverridesParser.create(loader).parse_overrides(lines)
    by_key = {override.get_key_element(): override for override in parsed}  # as Hydra's sweeper
    swept = [key for key, override in by_key.items() if override.is_sweep_override()]
    refuse_overlaps(list(by_key.values()), swept, lambda key: bool(loader.get_group_options(key)))


def result_in(folder: Path) -> Any:
    """What a job returns: as `addbo best --json` has it, or None without a best trial."""
    snapshot = snapshot_of(folder)
    answer = Answer.of(snapshot)
    return answer_record(snapshot, answer) if answer.trials else None
