"""Tells an edit to the objective, in the middle of a run, from what its own trials change."""

from collections import Counter
from collections.abc import Callable

from orchestrator.engine.engine import Engine
from orchestrator.engine.versioning import Fingerprint, declare, forget_parts

_SURE = 2  # trials, after which a file that changed with each is known to be their output
_MOST_EDITS = 5  # of one file in a run. One that changes more often is an output too


class EditWatch:
    def __init__(self, fingerprint: Callable[[], Fingerprint], *, is_reread: bool) -> None:
        """`is_reread` says that each trial reads the files anew, so that an edit takes effect."""
        self._fingerprint, self._is_reread = fingerprint, is_reread
        self._first = self._last = fingerprint()
        self._looks = 0
        self._moves = Counter[str]()

    def _outputs(self) -> set[str]:
        created = self._moves.keys() - self._first.modified.keys()
        if self._looks < _SURE:
            return created
        often = min(self._looks, _MOST_EDITS + 1)
        return created | {name for name, moves in self._moves.items() if moves >= often}

    def look(self, engine: Engine) -> None:
        """Call it after each trial."""
        if self._first.is_vague or (self._looks >= _SURE and not self._is_reread):
            return
        now, before = self._fingerprint(), self._last.modified
        self._moves.update(
            name for name, moment in now.modified.items() if moment != before.get(name)
        )
        self._last, self._looks = now, self._looks + 1

        known = set(engine.store.metadata.generated)
        outputs = self._outputs() | (known if self._looks < _SURE else set())
        if outputs != known:
            engine.store.update(generated=sorted(outputs))
        if self._is_reread and self._looks >= _SURE:
            declare(engine, now)

    def finish(self, engine: Engine) -> None:
        """After the run. A variable that the trials changed, such as a log, defines nothing."""
        if self._first.is_vague:
            now = self._fingerprint().parts
            forget_parts(engine, [n for n, was in self._first.parts.items() if now.get(n) != was])
