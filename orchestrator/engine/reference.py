"""The setting over which the gain on each workload is measured."""

import json
from dataclasses import dataclass

from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.parts import mean_parts
from orchestrator.trial import Part, Status, Trial


@dataclass(frozen=True, kw_only=True)
class Reference:
    """The defaults or, while they have no result, the first trial that ran every workload."""

    name: str  # for people
    parts: dict[str, Part]  # with the means of its runs
    runs: int

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Reference | None":
        whole = [trial for trial in snapshot.history.counted() if trial.status == Status.DONE]
        whole = [trial for trial in whole if not trial.imported] or whole
        if not whole:
            return None
        defaults = json.dumps(snapshot.problem.baseline)
        runs = [trial for trial in whole if _setting(snapshot, trial) == defaults]
        name = "the defaults" if snapshot.space.defaults else "the centre of the space"
        if not runs:
            runs = [trial for trial in whole if trial.params_json == whole[0].params_json]
            name = f"trial {whole[0].id}"
        count = sum(len(trial.repeats) or 1 for trial in runs)
        return cls(name=name, parts=mean_parts(runs), runs=count)


def _setting(snapshot: Snapshot, trial: Trial) -> str:
    return snapshot.problem.filled(trial).params_json
