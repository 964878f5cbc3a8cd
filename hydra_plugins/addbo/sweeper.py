"""`hydra/sweeper=addbo`, which takes the settings of Hydra's Optuna sweeper."""

from dataclasses import dataclass, field
from functools import wraps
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

        @wraps(task_function)
        def job(job_config: DictConfig) -> Any:
            try:
                return task_function(job_config)
            except SystemExit as error:  # it would end the sweep
                raise RuntimeError(f"the job called sys.exit({error.code!r})") from None

        self.loader, self.master, self.hydra = hydra_context.config_loader, config, config.hydra
        self.jobs = Plugins.instance().instantiate_launcher(hydra_context, job, config)

    def sweep(self, arguments: list[str]) -> None:
        from orchestrator.errors import UserError
        from orchestrator.integrations.hydra.sweeper import tune

        configure_log(self.hydra.hydra_logging, self.hydra.verbose)
        settings: Any = OmegaConf.to_container(self.hydra.sweeper, resolve=True)
        listed = [f"{key}={value}" for key, value in (settings["params"] or {}).items()]
        overrides = OverridesParser.create(self.loader).parse_overrides(listed + arguments)
        fixed = [o.input_line or "" for o in overrides if not o.is_sweep_override()]
        for override in (o for o in overrides if o.is_choice_sweep()):  # find a mistyped option now
            for option in override.sweep_string_iterator():
                self.loader.load_sweep_config(
                    self.master, [*fixed, f"{override.get_key_element()}={option}"]
                )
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
    metric: str | None = None
    objectives: Any = None
    outcome_constraints: Any = None
    n_trials: int = 20
    n_jobs: int = 2
    out: str | None = None  # the study's folder; None is the sweep's
    optimizer: Any = "auto"
    mlflow: bool = True
    study_name: str | None = None
    sampler: Any = None
    storage: Any = None
    max_failure_rate: float | None = None


_SAMPLER_KEYS = """
    seed n_startup_trials n_ei_candidates multivariate consider_prior prior_weight
    consider_magic_clip consider_endpoints warn_independent_sampling x0 sigma0 population_size
"""
_store = ConfigStore.instance().store
_store("addbo", SweeperConfig, "hydra/sweeper")
# Optuna's plugin, which loads later, replaces these where it is installed.
for _name in ("tpe", "random", "cmaes", "nsgaii", "motpe", "grid"):
    _store(_name, dict.fromkeys(_SAMPLER_KEYS.split()), "hydra/sweeper/sampler")
