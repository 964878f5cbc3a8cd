"""Reads the arguments that Python gives to `optimize`, `confirm` and `simplify`."""

from collections.abc import Mapping
from typing import Any

from orchestrator.config.run import RunSpec
from orchestrator.errors import UserError
from orchestrator.execution.settings import RayMode
from orchestrator.inputs.names import one_of

# What the arguments of `optimize` are called, for the keys of a `RunSpec` that differ.
_ARGUMENTS = {
    "budget.trials": "trials",
    "budget.time": "time_budget",
    "budget.steps": "steps",
    "budget.patience": "patience",
    "trial.timeout": "trial_timeout",
    "trial.repeats": "repeats",
    "trial.workloads_at_once": "workloads_at_once",
}


def run_spec(
    budget: Mapping[str, Any],
    /,
    *,
    parallel: int = 1,
    trial_timeout: float | str | None = None,
    timeout: None = None,
    repeats: int = 1,
    workloads_at_once: int = 1,
    ray: bool = False,
    mlflow: bool | Mapping[str, Any] = False,
    **others: Any,
) -> RunSpec:
    """From the options of `optimize`, `confirm` or `simplify`."""
    for name in others:
        one_of("option", name, ["parallel", "workloads_at_once", "trial_timeout", "ray", "mlflow"])
    if timeout is not None:
        raise UserError(
            "there is no `timeout`. Give `trial_timeout` to limit each trial, or `time_budget` "
            "to limit the whole run, as Optuna's `timeout` does"
        )
    settings = {
        "budget": budget,
        "parallel": parallel,
        "trial": {
            "timeout": trial_timeout,
            "repeats": repeats,
            "workloads_at_once": workloads_at_once,
        },
        "ray": {"mode": RayMode.LOCAL if ray else RayMode.NONE},
        "mlflow": mlflow,
    }
    return RunSpec.checked(settings, names=_ARGUMENTS)
