"""Tells a run of bad settings from an outage of the system that is being tuned."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from orchestrator.engine.engine import Engine
from orchestrator.engine.results import blame
from orchestrator.problem.conventions import conform
from orchestrator.trial import Outcome, Owner, Status, Trial

Probe = Callable[[Trial], Outcome]  # runs a finished trial once more, and stores nothing

_FIRST_RUN, _LONGEST_RUN = 3, 10  # failures in a row that call for a probe
_LAST_RUN = 2  # and at the end, when no later trial can show that the system works
_WITNESSES = 5  # of the latest settings that worked, which take turns
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0  # seconds between probes
_LEAST_WAIT, _LONGEST_WAIT = 30.0, 3600.0  # seconds for the system to come back
_WAIT_SHARE = 0.1  # of the study's running time, between those two
log = logging.getLogger("addbo")


def probed(engine: Engine, probe: Probe, trial: Trial) -> Trial:
    """That trial with what its setting gives now, read as the study reads every result."""
    again = replace(engine.problem.filled(trial).copy(), is_probe=True)
    outcome, _ = conform(engine.problem.goal, probe(again), engine.store.metadata.conventions)
    results: Any = {
        name: getattr(outcome, name) for name in ("status", "value", "metrics", "error")
    }
    return replace(again, **results)


class StillDown(Exception):
    """The system has not come back. The trials that it failed are pending again."""


class Outages:
    """A failure stays in doubt until a later success, or a probe, shows that the system was up."""

    def __init__(self, engine: Engine, probe: Probe) -> None:
        self.engine, self.store, self.probe = engine, engine.store, probe
        self.waited = 0.0  # seconds, which no budget counts
        self._in_a_row = len(self.store.trials.doubted())
        self._due_at = _FIRST_RUN
        self._recovered = 0.0  # when the last outage ended
        self._survivor: int | None = None  # the trial whose probe then worked
        self._retried: set[int] = set()  # the trials that have had a second chance since
        self._before_any_success: list[Trial] = []  # the failures that no probe could judge

    def note(self, trial: Trial) -> None:
        """Of one that has ended."""
        self._in_a_row = self._in_a_row + 1 if trial.status == Status.FAILED else 0

    def _witnesses(self) -> list[Trial]:
        """The quickest first, unless another has proved more dependable."""
        trials = (t for t in reversed(self.engine.snapshot().trials) if t.owner == Owner.RUNNER)
        worked = (t for t in trials if t.status == Status.DONE and not t.outdated)
        latest = islice((t for t in worked if not self.engine.problem.outside(t)), _WITNESSES)
        return sorted(
            latest, key=lambda t: (t.id != self._survivor, (t.finished or 0) - (t.started or 0))
        )

    def settle(self, *, ending: bool = False) -> list[Trial]:
        """Probes and waits if that is due. Returns the trials that must be run again."""
        self._review_the_start()
        doubted = self.store.trials.doubted()
        if not doubted:
            return []
        if late := self.store.trials.doubted(started_before=self._recovered):
            return self._reopen(late)
        witnesses = self._witnesses()
        is_due = self._in_a_row >= (_LAST_RUN if ending else self._due_at)
        if witnesses and is_due:
            began = time.time()
            if probed(self.engine, self.probe, witnesses[0]).error:
                return self._sit_out(witnesses)
            self._in_a_row, self._due_at = 0, min(2 * self._due_at, _LONGEST_RUN)
            blame(self.store, before=None if ending else began)
        elif ending or not witnesses:
            blame(self.store)
            if not witnesses:
                self._before_any_success += [self.engine.trial(row) for row in doubted]
        return []

    def _review_the_start(self) -> None:
        """A system may be down from the start. Once it works, one of those failures runs again."""
        early = self._before_any_success
        if len(early) < _FIRST_RUN or not self._witnesses():
            return
        self._before_any_success = []
        if not probed(self.engine, self.probe, early[0]).error:
            log.warning(
                "the first %d trials met an outage, so their settings stay open", len(early)
            )
            self.store.update(forgiven=max(trial.id for trial in early) + 1)

    def _blame_any_culprit(self) -> None:
        """A setting that is the first to fail in a second outage has itself caused both."""
        first = self.store.trials.doubted()[0]
        if first in self._retried:
            log.warning("trial %d seems to bring the system down, so its failure stands", first)
            blame(self.store, before=self.engine.trial(first).finished)

    def _reopen(self, trial_ids: list[int]) -> list[Trial]:
        for trial_id in trial_ids:
            self.store.trials.reopen(trial_id)
        self._in_a_row = 0
        return [self.engine.trial(trial_id) for trial_id in trial_ids]

    def _sit_out(self, witnesses: list[Trial]) -> list[Trial]:
        self._blame_any_culprit()
        reopened = self._reopen(self.store.trials.doubted())
        share = _WAIT_SHARE * self.store.metadata.elapsed
        patience = min(max(share, _LEAST_WAIT), _LONGEST_WAIT)
        log.warning(
            "trial %d worked before and fails now, so the system seems to be down. Waiting for up "
            "to %.0f seconds. The last %d failures are taken back",
            *(witnesses[0].id, patience, len(reopened)),
        )
        began, pause = time.monotonic(), _FIRST_PAUSE
        try:
            for witness in islice(cycle(witnesses), 1, None):
                time.sleep(max(min(pause, began + patience - time.monotonic()), 0))
                self._recovered = time.time()
                error = probed(self.engine, self.probe, witness).error
                if not error:
                    self._survivor = witness.id
                    break
                if time.monotonic() >= began + patience:
                    self._reopen(self.store.trials.doubted())
                    raise StillDown(
                        "the system is down: settings that worked before now fail too, so no "
                        f"trial is blamed. The error: {error}"
                    )
                pause = min(1.5 * pause, _LONGEST_PAUSE)
        finally:
            self.waited += time.monotonic() - began
        log.warning("the system is back")
        self._retried.update(trial.id for trial in reopened)
        return reopened
