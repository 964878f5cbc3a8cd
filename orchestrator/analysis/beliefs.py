"""Sets the user's beliefs beside the best trial."""

from dataclasses import dataclass

from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.beliefs import belief_text, is_likely
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params
from orchestrator.trial import Trial


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """How one parameter's belief has fared."""

    name: str
    likely: str  # the belief, in words
    best: str  # the best trial's value, if it has just one
    inside: int  # how many of the best values lie inside the belief
    values: int  # several for a vector or a front, and none if no best trial has the parameter

    @property
    def finding(self) -> str:
        if not self.values:
            return "no best value"
        if self.values > 1:
            return f"{self.inside} of {self.values} best values inside"
        return "inside" if self.inside else "outside"

    def __str__(self) -> str:
        text = f"{self.name}: {self.likely}"
        if self.values == 1:
            return f"{text}; the best, {self.best}, is {self.finding}"
        return f"{text}; {self.finding}" if self.values else text


def verdicts(snapshot: Snapshot, best: list[Trial]) -> list[Verdict]:
    """One for each belief. `best` has the answer's trials."""
    names = list(snapshot.space.beliefs)
    settings = [snapshot.problem.view(trial) for trial in best] if names else []
    return [_verdict(snapshot, name, settings) for name in names]


def _verdict(snapshot: Snapshot, name: str, settings: list[Params]) -> Verdict:
    parameter = snapshot.space.parameters[name]
    axes = snapshot.space.entries[name]
    values = [flat[axis] for flat in settings for axis in axes if axis in flat]
    likely = belief_text(parameter)
    if isinstance(parameter, Choice):  # a command's options are shown as they were typed
        likely = " or ".join(shown(snapshot, axes[0], option) for option in parameter.likely)
    return Verdict(
        name=name,
        likely=likely,
        best=shown(snapshot, axes[0], values[0]) if len(values) == 1 else "",
        inside=sum(is_likely(parameter, value) for value in values),
        values=len(values),
    )
