"""Notices when a file that a command runs is edited in the middle of a run."""

from collections.abc import Callable

from orchestrator.storage.ledger import Ledger
from orchestrator.storage.versioning import Fingerprint, declare


class EditWatch:
    """A file that changes with trial after trial is the trials' output, and no edit."""

    def __init__(self, fingerprint: Callable[[], Fingerprint]) -> None:
        self._fingerprint, self._last = fingerprint, fingerprint()
        self._moved: set[str] | None = None  # at the last look

    def look(self, ledger: Ledger) -> None:
        """Call it after each trial."""
        now, before = self._fingerprint(), self._last.modified
        moved = {name for name, moment in now.modified.items() if moment != before.get(name)}
        created = moved - before.keys()
        is_first = self._moved is None
        outputs = created if self._moved is None else moved & self._moved
        generated = ledger.store.metadata.generated
        if outputs.difference(generated):
            ledger.store.update(generated=sorted(outputs.union(generated)))
        if not is_first and (moved or self._moved):  # after one trial, an edit looks like output
            declare(ledger, now)
        self._last, self._moved = now, moved
