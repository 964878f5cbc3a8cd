"""What a trial is about to try. It is kept in Optuna's storage, where every process sees it."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from orchestrator.integrations.optuna.ranges import Distribution, Distributions, position_of

_KEY = "addbo:plan"  # among a trial's system attributes


@dataclass(frozen=True)
class Plan:
    values: dict[str, float] = field(default_factory=dict)
    positions: dict[str, float] = field(default_factory=dict)  # in ranges that are not known yet

    @classmethod
    def of(cls, trial: FrozenTrial, known: Distributions) -> "Plan":
        """What the trial has taken and, unless it is complete, what it meant to take."""
        given = cls(given_values(trial, known))
        if trial.state == TrialState.COMPLETE:
            return given
        return cls(**trial.system_attrs.get(_KEY, {})) | given

    def __or__(self, later: "Plan") -> "Plan":
        """Both together. Where both have a parameter, the later one counts."""
        values = _without(self.values, later.positions)
        positions = _without(self.positions, later.values)
        return Plan(values | later.values, positions | later.positions)

    def without(self, name: str) -> "Plan":
        return Plan(_without(self.values, [name]), _without(self.positions, [name]))

    @property
    def names(self) -> set[str]:
        return self.values.keys() | self.positions.keys()

    def publish(self, study: Study, trial: FrozenTrial) -> None:
        """Stores it with the trial. Like Optuna's own samplers, this needs a private method."""
        study._storage.set_trial_system_attr(trial._trial_id, _KEY, asdict(self))

    def agrees_with(self, other: "Plan", known: Distributions, tolerance: float = 0) -> bool:
        """Whether they agree on the parameters that both have, within a share of each range."""
        for name in self.values.keys() & other.values.keys():
            ours, theirs = self.values[name], other.values[name]
            if ours != theirs and _gap(known.get(name), ours, theirs) >= tolerance:
                return False
        shared = self.positions.keys() & other.positions.keys()
        gaps = [abs(self.positions[name] - other.positions[name]) for name in shared]
        return all(gap <= tolerance for gap in gaps)


def _without(numbers: dict[str, float], names: Container[str]) -> dict[str, float]:
    return {name: number for name, number in numbers.items() if name not in names}


def _gap(distribution: Distribution | None, first: float, second: float) -> float:
    if distribution is None:
        return 1
    return abs(position_of(distribution, first) - position_of(distribution, second))


def given_values(trial: FrozenTrial, known: Distributions) -> dict[str, float]:
    """What is no longer the sampler's to choose: the values taken, and those enqueued."""
    values = {}
    if trial.state != TrialState.COMPLETE:
        for name, value in trial.system_attrs.get("fixed_params", {}).items():
            with suppress(KeyError, ValueError):  # Optuna refuses a bad one when it is asked for
                values[name] = known[name].to_internal_repr(value)
    for name, value in trial.params.items():
        values[name] = trial.distributions[name].to_internal_repr(value)
    return values
