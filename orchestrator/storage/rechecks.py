"""Hands out the reruns that test old and imported results, and stores what they show."""

import logging

from orchestrator.optimizers.checks.recheck import Finding, Recheck, Verdict
from orchestrator.optimizers.history import History
from orchestrator.storage.store import Store
from orchestrator.trial import Trial

log = logging.getLogger("addbo")


class Rechecks:
    """For one `History`, whose versions do not change."""

    def __init__(self, store: Store, history: History) -> None:
        self.store, self.history, self.versions = store, history, history.versions
        self._epoch = store.epoch()
        self._by_family: dict[int, Recheck | None] = {}

    def _results_of(self, family: int) -> list[Trial]:
        done = (t for t in self.history.trials if t.status == "done" and not t.check)
        return [trial for trial in done if self.versions.of(trial).family == family]

    def _recheck(self, family: int) -> Recheck | None:
        if family not in self._by_family:
            results = self._results_of(family)
            self._by_family[family] = Recheck(self.history.problem, results) if results else None
        return self._by_family[family]

    def _reruns(self, key: str, forgiven: int) -> list[Trial]:
        """Today's trials of a setting, but for failures that were blamed on something else."""
        return [
            trial
            for trial in self.history.at(key)
            if not (trial.imported or trial.outdated or trial.status == "stopped")
            and not (trial.status == "failed" and trial.id < forgiven)
        ]

    def findings(self) -> dict[int, Finding]:
        """For each family that is undecided and has results."""
        found = {}
        for family in self.versions.undecided():
            if recheck := self._recheck(family):
                forgiven = self.store.metadata.forgiven
                reruns = [self._reruns(anchor.key, forgiven) for anchor in recheck.anchors]
                found[family] = recheck.judge(reruns)
        return found

    def due(self) -> Finding | None:
        """The first that wants reruns, or waits for them."""
        return next((f for f in self.findings().values() if f.wanted or f.waits), None)

    def store_verdict(self) -> bool:
        """Stores one, if one is in. The history is then out of date."""
        for family, finding in self.findings().items():
            if finding.verdict is Verdict.UNKNOWN:
                continue
            sentence = self._describe(family, finding.verdict)
            with self.store.transaction():
                if self.store.epoch() != self._epoch:  # another process came first
                    return True
                if finding.verdict is Verdict.AGREES:
                    self.store.merge_family(family, self.versions.current.family)
                else:
                    self.store.refute_family(family)
                    self.store.update(hypervolume_reference=None)  # it was of those results
                self.store.record_edit(sentence)
            log.warning("%s", sentence)
            return True
        return False

    def _describe(self, family: int, verdict: Verdict) -> str:
        results = self._results_of(family)
        which = "earlier"
        if all(trial.imported for trial in results):
            which = "imported"
        if verdict is Verdict.AGREES:
            return f"reruns agree with the {which} results, so those {len(results)} count"
        return f"reruns differ from the {which} results, so those {len(results)} no longer count"
