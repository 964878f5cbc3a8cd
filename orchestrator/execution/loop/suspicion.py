"""Tries out an objective that may or may not be the one that a study has measured so far."""

from itertools import islice

import numpy as np

from orchestrator.engine.checks.recheck import Anchor, Recheck
from orchestrator.engine.engine import Engine
from orchestrator.engine.versioning import settle_suspicion
from orchestrator.execution.loop.outages import Probe, probed
from orchestrator.trial import Status

_FAILURES = 2  # of the latest, which are tried again


def _gives_the_same(engine: Engine, probe: Probe, anchor: Anchor) -> bool:
    if anchor.trial is None or anchor.losses is None:
        return True
    again = probed(engine, probe, anchor.trial)
    return bool(np.allclose(engine.problem.goal.losses(again), anchor.losses, rtol=1e-9, atol=0))


def _mends_a_failure(engine: Engine, probe: Probe) -> bool:
    failed = (
        t
        for t in reversed(engine.snapshot().trials)
        if t.status == Status.FAILED and not t.outdated
    )
    latest = islice((trial for trial in failed if not engine.problem.outside(trial)), _FAILURES)
    return any(not probed(engine, probe, trial).error for trial in latest)


def try_out(engine: Engine, probe: Probe) -> None:
    """If the defaults, the leaders and some failures do as they did, nothing has changed.

    Those reruns would only repeat stored results, so the study goes on as if undisturbed.
    """
    if engine.store.metadata.suspicion is None:
        return
    counted = (t for t in engine.snapshot().trials if not (t.outdated or t.imported or t.check))
    results = [trial for trial in counted if trial.status == Status.DONE]
    anchors = Recheck(engine.problem, results).anchors if results else []
    is_same = bool(anchors) and all(_gives_the_same(engine, probe, anchor) for anchor in anchors)
    settle_suspicion(engine, has_changed=not is_same or _mends_a_failure(engine, probe))
