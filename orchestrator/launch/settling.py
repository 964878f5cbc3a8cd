"""Makes sure, at the end of a run, that a rough objective is not taken for a noisy one."""

import logging

from orchestrator.analysis.answer import Answer, Basis
from orchestrator.analysis.noise import reruns_differ
from orchestrator.execution.outages import Probe, probed
from orchestrator.storage.ledger import Ledger

log = logging.getLogger("addbo")


def settle_noise(ledger: Ledger, probe: Probe) -> None:
    """Where a mere suspicion of noise passes over the best result, that setting runs once more."""
    if reruns_differ(ledger) is not None:
        return
    answer = Answer.of(ledger)
    chosen = {trial.id for trial in answer.trials}
    passed_over = [trial for trial in ledger.ranking().front() if trial.id not in chosen]
    if answer.basis is not Basis.MODEL or not passed_over:
        return
    leader = passed_over[0]
    log.info("running trial %d once more, to see whether its result was luck", leader.id)
    again = probed(ledger, probe, leader)
    if not again.error:
        differs = ledger.goal.values(again) != ledger.goal.values(leader)
        family = str(ledger.versions.current.family)
        ledger.store.update(noisy=ledger.store.metadata.noisy | {family: differs})
