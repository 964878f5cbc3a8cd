"""Tries out an objective that may or may not be the one that a study has measured so far."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from orchestrator.engine.checks.recheck import Anchor, Recheck
from orchestrator.engine.engine import Engine
from orchestrator.engine.snapshot import Snapshot
from orchestrator.engine.versioning import settle_suspicion
from orchestrator.execution.loop.outages import Probe, probed
from orchestrator.trial import Status

_FAILURES = 2  # of the latest, which are tried again


def _gives_the_same(engine: Engine, probe: Probe, anchor: Anchor) -> bool:
    if anchor.trial is None or anchor.losses is None:
        return True
    again = probed(engine, probe, anchor.trial)
    return bool(np.allclose(engine.problem.goal.losses(again), anchor.losses, rtol=1e-9, atol=0))


def _mends_a_failure(engine: Engine, probe: Probe, snapshot: Snapshot) -> bool:
    counted = (trial for trial in reversed(snapshot.trials) if not trial.outdated)
    failed = (trial for trial in counted if trial.status == Status.FAILED)
    repeatable = (trial for trial in failed if not snapshot.problem.outside(trial))
    return any(not probed(engine, probe, trial).error for trial in islice(repeatable, _FAILURES))


def _anchors(snapshot: Snapshot) -> Sequence[Anchor]:
    """The results that an unchanged objective would give again."""
    done = (trial for trial in snapshot.trials if trial.status == Status.DONE)
    results = [trial for trial in done if not (trial.outdated or trial.imported or trial.check)]
    return Recheck(snapshot.problem, results).anchors if results else []


def try_out(engine: Engine, probe: Probe) -> None:
    """If the defaults, the leaders and some failures do as they did, nothing has changed.

    Those reruns would only repeat stored results, so the study goes on as if undisturbed.
    """
    if engine.store.metadata.suspicion is None:
        return
    snapshot = engine.snapshot()
    anchors = _anchors(snapshot)
    is_same = bool(anchors) and all(_gives_the_same(engine, probe, anchor) for anchor in anchors)
    has_changed = not is_same or _mends_a_failure(engine, probe, snapshot)
    settle_suspicion(engine, has_changed=has_changed)
