"""A stored study, and the steps that add to it: ask, report, tell and add."""

import json
import logging
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, number, whole
from orchestrator.optimizers import checks, registry
from orchestrator.optimizers.history import History
from orchestrator.optimizers.protocol import FanOut, Optimizer, Request, in_process
from orchestrator.optimizers.suggest import State, request_for, suggest
from orchestrator.problem.conventions import conform
from orchestrator.problem.results import reported, scalar
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params
from orchestrator.stopping.curves import Curves
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.locks import lock
from orchestrator.storage.spelling import Spelling
from orchestrator.storage.store import STOPPED_AT, Store
from orchestrator.trial import Outcome, Trial

MAX_TRIALS = 100_000
MAX_QUEUED = 1_000
MAX_REPORTS = 100_000  # of one trial
log = logging.getLogger("addbo")


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store, self._mutex = store, threading.RLock()
        self._ended_checks: set[str] = set()
        self._load()

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.store,), {k: v for k, v in vars(self).items() if k == "optimizer"}

    def _load(self) -> None:
        self.identity = self.store.identity()
        self.problem = self.identity.problem
        self.space, self.goal = self.problem.space, self.problem.goal
        self._history, self._revision, self._last_report = History(self.problem), -1, 0
        self._history.mutex = self._mutex
        vars(self).pop("spelling", None)

    @classmethod
    def open(cls, folder: str | Path) -> "Ledger":
        return cls(Store(Path(folder).expanduser().absolute()))

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling.of(self.store.metadata)

    @cached_property
    def optimizer(self) -> Optimizer:
        source = self.store.metadata.optimizer_folder
        built = registry.build(self.identity.optimizer, source)
        if source and Path(source).exists() and not registry.is_from(built, source):
            other = registry.folder_of(built)
            raise UserError(
                f"this study's optimizer is in {source}, but Python took it from {other}"
            )
        return built

    def trials(self) -> list[Trial]:
        """All trials by id, with what other processes have written. Not a copy."""
        with self._mutex, self.store.transaction(write=False):
            if self.store.version() != len(self.problem.earlier):
                self._load()
            changed, self._revision = self.store.since(self._revision)
            self._history.update(changed)
            return self._history.trials

    def curves(self) -> Curves:
        """With what other processes have reported. Not a copy."""
        with self._mutex:
            for row, trial_id, step, value in self.store.reports(self._last_report):
                self._last_report = row
                self._history.curves.by_trial[trial_id].add(
                    step, math.nan if value is None else value
                )
            return self._history.curves

    def complete(self, trial: Trial) -> Trial:
        """A copy for the user, with its curve and its folder."""
        folder = self.store.folder and self.store.folder / "trials" / str(trial.id)
        curve = self.curves().of(trial.id).as_dict()
        return replace(
            trial.copy(), curve=curve, dir=folder if folder and folder.exists() else None
        )

    def finished(self, counting: Iterable[int] = ()) -> int:
        """How many trials of the search have ended, or are among those ids."""
        with self._mutex:
            count, history = len(self.trials()), self._history
            return count - len(history.pending.difference(counting) | history.checks)

    def steps(self) -> float:
        """The last that each trial of the search has reported, summed."""
        with self._mutex:
            self.trials()
            curves, checks = self.curves().by_trial, self._history.checks
            return sum(curve.last_step for own, curve in curves.items() if own not in checks)

    @property
    def baseline(self) -> Trial | None:
        """The trial that `default` in an outcome constraint refers to, as of the last `trials`."""
        return self._history.baseline

    def front(self) -> list[Trial]:
        """The feasible trials that no other beats, in order of the first objective."""
        with self._mutex:
            self.trials()
            return self._history.front()

    def best(self) -> Trial | None:
        """None with several objectives."""
        return None if self.goal.several else next(iter(self.front()), None)

    def best_inside(self) -> Trial | None:
        """The best feasible setting that could be suggested today, by the first objective."""
        with self._mutex:
            self.trials()
            return self._history.best_inside()

    def nearest_miss(self) -> Trial | None:
        """Of the trials that break a limit, the one that breaks them least."""
        with self._mutex:
            trials, excess = self.trials(), self._history.ranking().excess()
            misses = [t for t in trials if t.feasible is False or (t.feasible and excess[t.id] > 0)]
            misses = [trial for trial in misses if excess[trial.id] > 0] or misses
        return min(misses, key=lambda trial: excess[trial.id], default=None)

    def state(self) -> State:
        return self.store.state() or State.first(self.optimizer, self.space, self.identity.seed)

    def request(self) -> Request:
        """What the optimiser would be given now."""
        self.trials()
        self.curves()
        forgiven = self.store.metadata.forgiven
        return request_for(self._history, self.state(), self.identity.seed, forgiven)

    def forgive(self) -> None:
        """Blames the failures so far on the objective, so that their points may be tried again."""
        self.store.update(forgiven=len(self.trials()))

    def turn(self) -> AbstractContextManager[object]:
        """Askers take turns, so each sees the others' points. Tellers never wait."""
        return lock(self.store.folder, "ask") if self.store.folder else self._mutex

    def replay(self, check: checks.Check) -> Any:
        """Its result, or a list of the parameters that it wants now."""
        return checks.replay(self.problem, self.trials(), check)

    def open_check(self) -> checks.Check | None:
        """The latest `confirm` or `simplify`, unless it has ended."""
        (*_, last) = None, *self.store.metadata.checks
        if (
            last
            and last["name"] not in self._ended_checks
            and last["version"] == self.store.version()
        ):
            if isinstance(self.replay(last), list):
                return last
            self._ended_checks.add(last["name"])
        return None

    def ask_for_check(self, owner: str) -> Trial | None:
        """None unless a check wants a trial now."""
        if not (check := self.open_check()):
            return None
        with self.turn(), self._mutex, self.store.transaction():
            if not (isinstance(wanted := self.replay(check), list) and wanted):
                return None
            self._check_room(1)
            trial_id = self.store.insert(
                wanted[0], owner, self.state().partition, {"check": check["name"]}
            )
        return self.trials()[trial_id].copy()

    def ask(self, owner: str = "ask", fan_out: FanOut = in_process) -> Trial:
        if trial := self.ask_for_check(owner):
            return trial
        with self.turn():
            self._check_room(1)  # which also reads what is new
            self.curves()
            metadata = self.store.metadata
            params, state, notes = suggest(
                self.problem,
                self._history,
                self.state(),
                optimizer=self.optimizer,
                seed=self.identity.seed,
                fan_out=fan_out,
                forgiven=metadata.forgiven,
                queued=next(iter(metadata.queue), None),
            )
            with self.store.transaction():
                if metadata.queue:
                    self.store.update(queue=self.store.metadata.queue[1:])
                trial_id = self.store.insert(params, owner, state.partition, notes)
                self.store.save_state(state)
        if "fallback" in notes:
            log.warning("trial %d: %s", trial_id, notes["fallback"])
        return self.trials()[trial_id].copy()

    @property
    def stopping(self) -> EarlyStopping | None:
        return EarlyStopping.of(self.store.metadata.early_stopping)

    def set_stopping(self, stopping: EarlyStopping | None) -> None:
        if stopping != self.stopping:
            self.store.update(early_stopping=stopping and vars(stopping))

    def report(self, trial_id: int, value: Any, step: Any = None, *, decide: bool = True) -> bool:
        """Stores a point of a trial's curve, and says whether the trial should stop."""
        trial_id, value = whole("a trial's id", trial_id, 0, MAX_TRIALS), reported(self.goal, value)
        with self._mutex:
            curve = self.curves().of(trial_id)
            step = curve.last_step + 1 if step is None else number("step", scalar(step), 0)
            if len(curve.steps) >= MAX_REPORTS:
                raise UserError(f"a trial may report {MAX_REPORTS:,} times, which is the limit")
            self.store.report(trial_id, step, self.goal.objectives[0].name, value)
            if STOPPED_AT in (trial := self.trials()[trial_id]).notes:
                return True
            self.curves()
            if stop := bool(
                decide and (rule := self.stopping) and self._history.should_stop(trial, rule)
            ):
                self.store.mark_stopped(trial_id, step)
            return stop

    def tell(self, trial_id: int, outcome: Outcome, *, strict: bool = False) -> None:
        """With `strict`, a result under another name is refused, so that it can be told again."""
        trial_id = whole("a trial's id", trial_id, 0, MAX_TRIALS)
        self.store.check_pending(trial_id)  # first, so that a refusal upgrades no old file
        with self.store.transaction():
            before = self.store.metadata.conventions
            outcome, conventions = conform(self.goal, outcome, before, strict=strict)
            self.store.finish(trial_id, outcome)
            if conventions != before:
                self.store.update(conventions=conventions)

    def told(self, trial_id: int, outcome: Outcome) -> Trial:
        """Tells, and returns the trial as it was stored."""
        self.tell(trial_id, outcome)
        return self.trials()[trial_id]

    def enqueue(self, entries: Any, *, once: bool = False) -> None:
        """Parameters for the next trials, all or none. With `once`, a repeat adds nothing."""
        if not isinstance(entries, list) or not all(isinstance(own, Mapping) for own in entries):
            raise UserError(f"enqueue takes parameters like {{rate: 0.1}}, not {entries!r:.100}")
        entries = list(map(Spelling.of(self.store.metadata).as_stored, entries))
        plain = json.loads(as_json("the parameters", list(map(self.space.stored, entries))))
        self.trials()
        with self.store.transaction(write=bool(entries)):
            before = self.store.metadata
            if not (new := [entry for entry in plain if not (once and entry in before.enqueued)]):
                return
            if len(before.queue) + len(new) > MAX_QUEUED:
                raise UserError(f"the queue holds at most {MAX_QUEUED:,} trials")
            for entry in new:
                try:
                    self.space.completed(entry, self.space.defaults)
                except UserError as error:
                    raise UserError(f"enqueue: {error}") from None
            self.store.update(
                queue=before.queue + new, enqueued=before.enqueued + (new if once else [])
            )

    def add(self, results: Sequence[tuple[Params, Outcome]], *, strict: bool = False) -> None:
        """Stores results from elsewhere, all or none. Their parameters must be validated."""
        self._check_room(len(results))
        partition = self.state().partition
        with self.store.transaction():
            for params, outcome in results:
                self.tell(self.store.insert(params, "add", partition, {}), outcome, strict=strict)

    def _check_room(self, more: int) -> None:
        if len(self.trials()) + more > MAX_TRIALS:
            raise UserError(f"a study holds at most {MAX_TRIALS:,} trials")
