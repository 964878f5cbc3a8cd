"""Makes sure, at the end of a run, that a rough objective is not taken for a noisy one."""

import logging

from orchestrator.analysis.noise import has_enough_results, reruns_differ
from orchestrator.analysis.pick import model_pick, pick_if_noisy
from orchestrator.execution.outages import Probe, probed
from orchestrator.storage.ledger import Ledger

log = logging.getLogger("addbo")


def settle_noise(ledger: Ledger, probe: Probe) -> None:
    """Where a mere suspicion of noise passes over the best result, that setting runs once more."""
    if reruns_differ(ledger) is not None:
        return
    is_at_risk = bool(ledger.goal.limits) and has_enough_results(ledger)
    pick = pick_if_noisy(ledger) if is_at_risk else model_pick(ledger)
    if pick is None:
        return
    front = ledger.ranking().front()
    passed_over = [t for t in front if t.id in pick.doubtful or pick.trial not in (None, t.id)]
    if not passed_over:
        return
    leader = passed_over[0]
    log.info("running trial %d once more, to see whether its result was luck", leader.id)
    again = probed(ledger, probe, leader)
    if not again.error:
        differs = ledger.goal.values(again) != ledger.goal.values(leader)
        family = str(ledger.versions.current.family)
        ledger.store.update(noisy=ledger.store.metadata.noisy | {family: differs})
