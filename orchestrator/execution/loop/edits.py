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
        self._fingerprint = fingerprint
        self._is_reread = is_reread
        self._first = self._last = fingerprint()
        self._looks = 0
        self._moves = Counter[str]()  # how often each file has changed

    def _outputs(self) -> set[str]:
        """The files that seem to be written by the trials, and not by the user."""
        created = self._moves.keys() - self._first.modified.keys()
        if self._looks < _SURE:
            return created
        often = min(self._looks, _MOST_EDITS + 1)
        return created | {name for name, moves in self._moves.items() if moves >= often}

    def look(self, engine: Engine) -> None:
        """Notes which files have changed, and declares any edit. Call it after each trial."""
        if self._first.is_vague or (self._looks >= _SURE and not self._is_reread):
            return
        now = self._fingerprint()
        for name, moment in now.modified.items():
            if moment != self._last.modified.get(name):
                self._moves[name] += 1
        self._last = now
        self._looks += 1

        is_sure = self._looks >= _SURE
        known = set(engine.store.metadata.generated)
        outputs = self._outputs() if is_sure else self._outputs() | known
        if outputs != known:
            engine.store.update(generated=sorted(outputs))
        if self._is_reread and is_sure:
            declare(engine, now)

    def finish(self, engine: Engine) -> None:
        """Ends the watch. A variable that the trials changed, such as a log, defines nothing."""
        if self._first.is_vague:
            now = self._fingerprint().parts
            changed = [name for name, was in self._first.parts.items() if now.get(name) != was]
            forget_parts(engine, changed)
