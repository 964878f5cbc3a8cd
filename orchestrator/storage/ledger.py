"""A stored study, and the steps that add to it: ask, report, tell and add."""

import hashlib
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
from orchestrator.optimizers.ranking import Ranking
from orchestrator.optimizers.suggest import State, request_for, suggest
from orchestrator.problem.conventions import conform
from orchestrator.problem.results import reported, scalar
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params
from orchestrator.stopping.curves import Curves
from orchestrator.stopping.ending import gave_up
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.locks import lock
from orchestrator.storage.rechecks import Rechecks
from orchestrator.storage.spelling import Spelling
from orchestrator.storage.store import Store
from orchestrator.trial import Outcome, Trial

MAX_TRIALS = 100_000
MAX_QUEUED = 1_000
MAX_REPORTS = 100_000  # of one trial
log = logging.getLogger("addbo")


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store, self._mutex = store, threading.RLock()
        self._load()

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.store,), {k: v for k, v in vars(self).items() if k == "optimizer"}

    def _load(self) -> None:
        with self.store.transaction(write=False):
            self._epoch, self.identity = self.store.epoch(), self.store.identity()
            self.versions = self.store.versions()
        self.problem = self.identity.problem
        self.space, self.goal = self.problem.space, self.problem.goal
        self._history, self._revision, self._last_report = (
            History(self.problem, (), self.versions),
            -1,
            0,
        )
        self._history.mutex = self._mutex
        self._rechecks = Rechecks(self.store, self._history)
        self._ended_checks: dict[str, Any] = {}  # their results, by name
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
            if self.store.epoch() != self._epoch:
                self._load()
            changed, self._revision = self.store.since(self._revision)
            self._history.update(changed)
            return self._history.trials

    def moment(self) -> str:
        """It changes with everything that an answer depends on."""
        with self._mutex:
            self.trials()
            return hashlib.sha256(repr((self._revision, self._epoch)).encode()).hexdigest()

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

    def ranking(self) -> Ranking:
        with self._mutex:
            trials, refuted = self.trials(), set()
            for found in self.refutations():
                winner = trials[found.trial]
                refuted |= {winner.params_json, self.problem.filled(winner).params_json}
            flukes = {c.trial: c.value for c in self._confirmations() if c.lucky_result is not None}
            return Ranking(self._history, refuted, flukes)

    def reruns_differ(self) -> bool | None:
        with self._mutex:
            self.trials()
            return self._history.reruns_differ()

    def state(self) -> State:
        """A first one, if other results count now than when the last was made."""
        self.trials()
        stored, ignored = self.store.state(), self._history.ignored
        if stored and stored.ignored == ignored:
            return stored
        return replace(State.first(self.optimizer, self.space, self.identity.seed), ignored=ignored)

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
        with self._mutex:
            trials = self.trials()
            if check["name"] in self._ended_checks:
                return self._ended_checks[check["name"]]
            of_checks = [trials[row] for row in sorted(self._history.checks)]
            result = checks.replay(self.problem, of_checks, check)
            is_final = all(trial.iteration is not None for trial in of_checks)  # none in doubt
            if is_final and not isinstance(result, list):
                self._ended_checks[check["name"]] = result
            return result

    def applies(self, check: checks.Check) -> bool:
        """Whether it is of today's space and objective."""
        self.trials()
        same_space = check["version"] == len(self.problem.earlier)
        return same_space and self.versions.agrees(check["objective_version"])

    def _confirmations(self) -> list[checks.Confirmation]:
        """Of today's objective. They outlast a change of the space."""
        self.trials()
        found = []
        for check in self.store.metadata.checks:
            if check["kind"] == "confirm" and self.versions.agrees(check["objective_version"]):
                result = self.replay(check)
                if not isinstance(result, list) and not self._is_mended(check, result):
                    found.append(result)
        return found

    def _is_mended(self, check: checks.Check, result: checks.Confirmation) -> bool:
        """Whether a winner that always failed has only worked since an edit."""
        today = self.versions.current.number
        if not result.always_failed or check["objective_version"] == today:
            return False
        trials = self._history.at(json.dumps(check["winner"]))
        return {trial.status for trial in trials if trial.objective_version == today} == {"done"}

    def refutations(self) -> list[checks.Confirmation]:
        return [found for found in self._confirmations() if found.refuted]

    def open_check(self) -> checks.Check | None:
        """The latest `confirm` or `simplify`, unless it has ended."""
        for last in self.store.metadata.checks[-1:]:
            if self.applies(last) and isinstance(self.replay(last), list):
                return last
        return None

    def ask_for_check(self, owner: str) -> Trial | None:
        """None unless a check wants a trial now."""
        if not (check := self.open_check()):
            return None
        with self.turn(), self._mutex, self.store.transaction():
            if not (isinstance(wanted := self.replay(check), list) and wanted):
                return None
            trial_id = self._insert(wanted[0], owner=owner, chosen_by="check", check=check["name"])
        return self.trials()[trial_id].copy()

    def _insert(self, params: Params, **columns: Any) -> int:
        """A trial that the optimiser has no part in."""
        self._check_room(1)
        return self.store.insert(params, self.state().partition, **columns)

    def settle_rechecks(self) -> None:
        """Stores what the reruns of earlier and imported results have shown."""
        with self._mutex:
            self.trials()
            while self._rechecks.store_verdict():
                self.trials()

    def wants_recheck(self) -> bool:
        """Whether earlier or imported results have reruns to come, or under way."""
        with self._mutex:
            self.trials()
            return self._rechecks.due() is not None

    def ask_for_recheck(self, owner: str) -> Trial | None:
        """None unless one of those reruns can start now."""
        self.settle_rechecks()
        if not self.wants_recheck():
            return None
        with self.turn(), self._mutex, self.store.transaction():
            self.trials()
            due = self._rechecks.due()
            if not (due and due.wanted):
                return None
            trial_id = self._insert(due.wanted[0], owner=owner, chosen_by="recheck")
        return self.trials()[trial_id].copy()

    def ask(self, owner: str = "ask", fan_out: FanOut = in_process) -> Trial:
        if trial := self.ask_for_recheck(owner) or self.ask_for_check(owner):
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
            chosen_by = "user" if metadata.queue else "optimizer"
            with self.store.transaction():
                if metadata.queue:
                    self.store.update(queue=self.store.metadata.queue[1:])
                trial_id = self.store.insert(
                    params, state.partition, owner=owner, chosen_by=chosen_by, notes=notes
                )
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
        trial_id = whole("a trial's id", trial_id, 0, MAX_TRIALS)
        chosen = (
            self.store.metadata.conventions.get("metric") if isinstance(value, Mapping) else None
        )
        value = reported(self.goal, value[chosen] if chosen and chosen in value else value)
        with self._mutex:
            curve = self.curves().of(trial_id)
            step = curve.last_step + 1 if step is None else number("step", scalar(step), 0)
            if len(curve.steps) >= MAX_REPORTS:
                raise UserError(f"a trial may report {MAX_REPORTS:,} times, which is the limit")
            self.store.report(trial_id, step, self.goal.objectives[0].name, value)
            trial = self.trials()[trial_id]
            if trial.stopped_at is not None:
                return True
            self.curves()
            if stop := bool(
                decide and (rule := self.stopping) and self._history.should_stop(trial, rule)
            ):
                self.store.mark_stopped(trial_id, step)
            return stop

    def tell(
        self,
        trial_id: int,
        outcome: Outcome,
        *,
        strict: bool = False,
        elapsed: float | None = None,
    ) -> None:
        """`strict` is for a person: a result under another name is refused, to be told again.

        A runner gives the seconds that the study has run, which are stored with the result.
        """
        trial_id = whole("a trial's id", trial_id, 0, MAX_TRIALS)
        self.store.check_pending(trial_id)  # first, so that a refusal upgrades no old file
        outcome = self._unless_given_up(trial_id, outcome)
        with self.store.transaction():
            self._finish(trial_id, outcome, strict=strict)
            if elapsed is not None:
                self.store.update(elapsed=elapsed)
        if self.versions.undecided():
            self.settle_rechecks()

    def _unless_given_up(self, trial_id: int, outcome: Outcome) -> Outcome:
        """What a trial had reached part of the way is no result."""
        if outcome.value is None or not (rule := self.stopping):
            return outcome
        reason = gave_up(self.curves().of(trial_id), outcome.value, rule.max_step)
        return replace(outcome, value=None, error=reason) if reason else outcome

    def _finish(self, trial_id: int, outcome: Outcome, *, strict: bool = False) -> None:
        before = self.store.metadata.conventions
        outcome, conventions = conform(self.goal, outcome, before, strict=strict)
        self.store.finish(trial_id, outcome, in_doubt=not strict)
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

    def add(self, results: Sequence[tuple[Params, Outcome]], source: str | None = None) -> None:
        """Stores results from elsewhere, all or none. Their parameters must be validated.

        Without a source that they are imported from, the user vouches that they are today's.
        """
        self._check_room(len(results))
        partition = self.state().partition
        with self.store.transaction():
            version = self.store.add_source(source) if source and results else None
            for params, outcome in results:
                trial_id = self.store.insert(
                    params, partition, owner="add", chosen_by="user", objective_version=version
                )
                self._finish(trial_id, outcome, strict=not source)

    def _check_room(self, more: int) -> None:
        if len(self.trials()) + more > MAX_TRIALS:
            raise UserError(f"a study holds at most {MAX_TRIALS:,} trials")
