"""Tries out an objective that may or may not be the one that a study has measured so far."""

from itertools import islice

import numpy as np

from orchestrator.execution.outages import Probe, probed
from orchestrator.optimizers.checks.recheck import Anchor, Recheck
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.versioning import settle_suspicion

_FAILURES = 2  # of the latest, which are tried again


def _gives_the_same(ledger: Ledger, probe: Probe, anchor: Anchor) -> bool:
    if anchor.trial is None or anchor.losses is None:
        return True
    again = probed(ledger, probe, anchor.trial)
    return bool(np.allclose(ledger.goal.losses(again), anchor.losses, rtol=1e-9, atol=0))


def _mends_a_failure(ledger: Ledger, probe: Probe) -> bool:
    failed = (t for t in reversed(ledger.trials()) if t.status == "failed" and not t.outdated)
    latest = islice((trial for trial in failed if not ledger.problem.outside(trial)), _FAILURES)
    return any(not probed(ledger, probe, trial).error for trial in latest)


def try_out(ledger: Ledger, probe: Probe) -> None:
    """If the defaults, the leaders and some failures do as they did, nothing has changed.

    Those reruns would only repeat stored results, so the study goes on as if undisturbed.
    """
    if ledger.store.metadata.suspicion is None:
        return
    counted = (t for t in ledger.trials() if not (t.outdated or t.imported or t.check))
    results = [trial for trial in counted if trial.status == "done"]
    anchors = Recheck(ledger.problem, results).anchors if results else []
    is_same = bool(anchors) and all(_gives_the_same(ledger, probe, anchor) for anchor in anchors)
    settle_suspicion(ledger, has_changed=not is_same or _mends_a_failure(ledger, probe))
