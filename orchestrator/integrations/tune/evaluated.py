"""Results from elsewhere, which `add_evaluated_point` is given."""

from dataclasses import dataclass
from typing import Any

from ray.tune.result import TRAINING_ITERATION

from orchestrator.errors import UserError
from orchestrator.integrations.tune.records import Record
from orchestrator.integrations.tune.space import Config, TuneSpace
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import plain
from orchestrator.trial import Status


@dataclass(frozen=True, kw_only=True)
class EvaluatedPoint:
    """It stays in Tune's terms until the searcher has a space and a goal."""

    config: Config
    value: Any  # a number, or one for each objective
    status: Status
    reports: list[float]  # of the first objective, by iteration

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "EvaluatedPoint":
        fields: dict[str, Any] = saved | {"status": Status(saved["status"])}
        return cls(**fields)

    def saved(self) -> dict[str, Any]:
        """As plain values, since a checkpoint holds none of our classes."""
        return vars(self) | {"status": self.status.value}

    def as_record(self, tune_space: TuneSpace, goal: Goal) -> Record:
        params = tune_space.params_of(self.config, "add_evaluated_point")
        for name in tune_space.space.names:
            if name not in params:
                raise UserError(f"add_evaluated_point: {name} has no value")
        record = Record({name: plain(entry) for name, entry in params.items()}, self.status)
        for iteration, report in enumerate(self.reports, 1):
            result = {goal.objectives[0].name: report, TRAINING_ITERATION: iteration}
            record = record.after_report(result, goal)
        if self.status != Status.DONE:
            return record

        values = listed(plain(self.value))
        if len(values) != len(goal.outcomes):
            raise UserError(f"add_evaluated_point: needs a value for each of {list(goal.outcomes)}")
        result = dict(zip(goal.outcomes, values, strict=True))
        return record.after_report(result, goal).finished(goal, cut_short=False)


def listed(value: Any) -> list[Any]:
    """Tune takes a single metric, mode or value in place of a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]
