"""addbo: Bayesian optimisation of many parameters with additive Gaussian processes."""

from pkgutil import extend_path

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
