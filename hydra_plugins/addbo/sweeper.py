"""`hydra/sweeper=addbo`, which takes the settings of Hydra's Optuna sweeper."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf


class AddboSweeper(Sweeper):
    def __init__(self, **settings: Any) -> None:
        """The settings are read from the config, where they are still unconverted."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.loader, self.hydra = hydra_context.config_loader, config.hydra
        self.jobs = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> None:
        from orchestrator.config.sweeper import tune
        from orchestrator.errors import UserError

        configure_log(self.hydra.hydra_logging, self.hydra.verbose)
        settings: Any = OmegaConf.to_container(self.hydra.sweeper, resolve=True)
        listed = [f"{key}={value}" for key, value in (settings["params"] or {}).items()]
        overrides = OverridesParser.create(self.loader).parse_overrides(listed + arguments)
        try:
            tune(settings, overrides, self.jobs, Path(self.hydra.sweep.dir))
        except UserError as error:
            raise SystemExit(f"error: {error}") from None


@dataclass
class SweeperConfig:
    _target_: str = f"{__name__}.AddboSweeper"
    _recursive_: bool = False  # or a sampler's `_target_` would import Optuna
    defaults: list[Any] = field(default_factory=lambda: ["_self_", {"sampler": "tpe"}])
    params: dict[str, str] | None = None
    direction: Any = "minimize"
    n_trials: int = 20
    n_jobs: int = 2
    out: str | None = None  # the study's folder; None is the sweep's
    optimizer: Any = "auto"
    mlflow: bool = True
    study_name: str | None = None
    sampler: Any = None
    storage: Any = None
    max_failure_rate: float | None = None


_store = ConfigStore.instance().store
_store("addbo", SweeperConfig, "hydra/sweeper")
# Optuna's plugin, which loads later, replaces these where it is installed.
for _name in ("tpe", "random", "cmaes", "nsgaii", "motpe", "grid"):
    _store(_name, {"seed": None, "n_startup_trials": None}, "hydra/sweeper/sampler")
