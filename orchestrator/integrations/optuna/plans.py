"""What a trial is about to try. It is kept in Optuna's storage, where every process sees it."""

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
        values = {name: v for name, v in self.values.items() if name not in later.positions}
        positions = {name: p for name, p in self.positions.items() if name not in later.values}
        return Plan(values | later.values, positions | later.positions)

    def without(self, name: str) -> "Plan":
        values = {key: value for key, value in self.values.items() if key != name}
        positions = {key: value for key, value in self.positions.items() if key != name}
        return Plan(values, positions)

    def publish(self, study: Study, trial: FrozenTrial) -> None:
        """Optuna's samplers do the same, and have no public way either."""
        study._storage.set_trial_system_attr(trial._trial_id, _KEY, asdict(self))

    def agrees_with(self, other: "Plan", known: Distributions, tolerance: float = 0) -> bool:
        """On all that both have. The tolerance is a share of each range."""
        for name in self.values.keys() & other.values.keys():
            ours, theirs = self.values[name], other.values[name]
            if ours != theirs and _gap(known.get(name), ours, theirs) >= tolerance:
                return False
        shared = self.positions.keys() & other.positions.keys()
        return all(abs(self.positions[n] - other.positions[n]) <= tolerance for n in shared)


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
