"""The sampler's `likely`, for a program that shows its ranges only as it runs."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.integrations.optuna.ranges import Distribution, as_parameter
from orchestrator.space.beliefs import likely_places
from orchestrator.space.checking import checked
from orchestrator.space.parameters import Parameter

_SETTLED = 5  # by this trial, a program has asked for most of its parameters
log = logging.getLogger("addbo")


def believing(distribution: Distribution, likely: Any) -> Parameter:
    """The distribution's parameter with that belief, or an error if the belief does not fit."""
    if isinstance(distribution, CategoricalDistribution):
        likely = likely_places(distribution.choices, likely)
    return checked(replace(as_parameter(distribution), likely=likely))


def misfit_of(distribution: Distribution, likely: Any) -> str | None:
    """Why the belief does not fit the distribution, or None if it does."""
    try:
        believing(distribution, likely)
    except UserError as error:
        return str(error)
    return None


def check_beliefs(beliefs: Mapping[str, Any], trials: Sequence[FrozenTrial]) -> None:
    """A parameter may have a range for each branch, so its belief need fit only one of them."""
    for name, likely in beliefs.items():
        reason = None
        for trial in reversed(trials):
            if name in trial.distributions:
                reason = misfit_of(trial.distributions[name], likely)
                if reason is None:
                    break
        if reason:
            raise UserError(f"parameter {name!r}: {reason}")


def warn_of_unused(beliefs: Mapping[str, Any], known: Collection[str], trial: FrozenTrial) -> None:
    """It is no error, since the parameter may be in a branch that no trial has taken yet."""
    if trial.number != _SETTLED:
        return
    for name in beliefs:
        if name not in known:
            log.warning("%s", unknown("name in `likely`", name, known))
