"""addbo: Bayesian optimisation of many parameters with additive Gaussian processes."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.errors import SpaceExhausted
    from orchestrator.optimizers import GPEI, GPUCB, AddGPUCB, Auto
    from orchestrator.space.parameters import Choice, Float, Int
    from orchestrator.stopping.rule import EarlyStopping
    from orchestrator.study import Study
    from orchestrator.trial import Trial, current_trial

# In a checkout this folder hides the installed one, which alone holds `conf` and `tasks`.
__path__ = extend_path(__path__, __name__)

__all__ = [
    "GPEI",
    "GPUCB",
    "AddGPUCB",
    "Auto",
    "Choice",
    "EarlyStopping",
    "Float",
    "Int",
    "SpaceExhausted",
    "Study",
    "Trial",
    "current_trial",
]
_HOMES = "errors", "trial", "space.parameters", "optimizers", "stopping.rule", "study"


def __getattr__(name: str) -> Any:
    """Loads a name at its first use, so that the command can catch Ctrl-C from its start."""
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
