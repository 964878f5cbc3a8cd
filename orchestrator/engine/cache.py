"""Keeps a study's trials in memory, up to date with what any process has stored."""

import math
import threading
from functools import cache

from orchestrator.engine.checks.results import CheckResults
from orchestrator.engine.costs import CostBook, Costs
from orchestrator.engine.rechecks import Rechecks
from orchestrator.engine.snapshot import Snapshot
from orchestrator.engine.teachers import Teacher, Teachers
from orchestrator.optimizers.history import History
from orchestrator.optimizers.suggest import State
from orchestrator.storage.metadata import Metadata
from orchestrator.storage.store import Store


class Cache:
    """It reads only the rows that are new, until the space or the objective changes."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.mutex = threading.RLock()  # hold it while you use the live history
        self._partition = cache(store.trials.partition)  # a stored partition never changes
        self.teachers = Teachers(store)
        with store.transaction(write=False):
            self._start_over()

    def _start_over(self) -> None:
        self.epoch = self.store.epoch()
        self.identity = self.store.identity()
        self._history = History(self.identity.problem, versions=self.store.objectives.read())
        self._history.mutex = self.mutex
        self._revision = -1
        self._last_row = 0  # of the measurements
        self._last_part = self.store.parts.last_row()  # the trials bring those up to it
        self._cost_book = CostBook()
        self.checks = CheckResults(self.identity.problem)
        self.rechecks = Rechecks()

    def history(self) -> History:
        """The live one, which the next call may change."""
        with self.mutex, self.store.transaction(write=False):
            if self.store.epoch() != self.epoch:
                self._start_over()
            reports, self._last_row = self.store.trials.reports_since(self._last_row)
            for trial_id, step, name, value in reports:
                values = {name: math.nan if value is None else value}
                self._history.curves.add(trial_id, step, values)
            changed, self._revision = self.store.trials.since(self._revision)
            self._history.update(changed)
            if self.identity.problem.workloads:
                parts, self._last_part = self.store.parts.since(self._last_part)
                for trial_id in parts.keys() - {trial.id for trial in changed}:
                    self._history.add_parts(trial_id, parts[trial_id])
            return self._history

    def history_and_teachers(self) -> tuple[History, tuple[Teacher, ...]]:
        """Both as of one moment."""
        with self.mutex, self.store.transaction(write=False):
            history = self.history()
            return history, self.teachers.of(history, self.epoch)

    def costs(self, history: History, metadata: Metadata) -> Costs:
        with self.mutex:
            return self._cost_book.of(history, metadata)

    def state(self) -> State | None:
        stored = self.store.state()
        return None if stored is None else State(**stored)

    def snapshot(self) -> Snapshot:
        with self.mutex, self.store.transaction(write=False):
            history, teachers = self.history_and_teachers()
            metadata = self.store.metadata
            return Snapshot(
                history=history.copy(),
                folder=self.store.folder,
                identity=self.identity,
                metadata=metadata,
                costs=self.costs(history, metadata),
                changes=self.store.changes(),
                epoch=self.epoch,
                revision=self._revision,
                partition=self._partition,
                teachers=teachers,
                _lessons=self.teachers.lessons,
                _state=self.state(),
                _checks=self.checks,
                _rechecks=self.rechecks,
            )
