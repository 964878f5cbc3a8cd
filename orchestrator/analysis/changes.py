"""What a trial changes from the defaults."""

from typing import NamedTuple

from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.parameters import same
from orchestrator.space.space import Params
from orchestrator.trial import Trial


class Changes(NamedTuple):
    """A trial's values, by axis."""

    changed: Params  # they differ from their defaults, or have none
    unchanged: Params


def differing(snapshot: Snapshot, trial: Trial) -> Changes:
    defaults = snapshot.space.defaults
    changes = Changes({}, {})
    for axis, value in trial.flat.items():
        if axis in defaults and same(defaults[axis], value):
            changes.unchanged[axis] = value
        else:
            changes.changed[axis] = value
    return changes
