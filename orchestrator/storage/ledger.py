"""A stored study, and the three steps that add to it: ask, tell and add."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, whole
from orchestrator.optimizers import registry
from orchestrator.optimizers.history import History
from orchestrator.optimizers.protocol import FanOut, Optimizer, Request, in_process
from orchestrator.optimizers.suggest import State, request_for, suggest
from orchestrator.space.space import Params
from orchestrator.storage.database import FILE_NAME
from orchestrator.storage.locks import lock
from orchestrator.storage.metadata import Identity, differences
from orchestrator.storage.store import Store
from orchestrator.trial import Outcome, Trial

MAX_TRIALS = 100_000
log = logging.getLogger("addbo")


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store, self.identity = store, store.identity()
        self.problem = self.identity.problem
        self.space, self.goal = self.problem.space, self.problem.goal
        self._history, self._revision = History(self.problem), -1
        self._mutex = self._history.mutex

    @classmethod
    def open(cls, folder: str | Path) -> "Ledger":
        return cls(Store(Path(folder).expanduser().absolute()))

    @classmethod
    def begin(
        cls, wanted: Identity, optimizer: Optimizer, folder: Path | None, config: Any = None
    ) -> "Ledger":
        """Creates the study, or continues the one in the folder if it has the same identity."""
        source = registry.folder_of(optimizer)
        store = Store.create(wanted, config=config, optimizer_folder=source)
        store.save_state(State.first(optimizer, wanted.problem.space, wanted.seed))
        if folder and not (folder / FILE_NAME).exists():
            with lock(folder, "ask"):
                if not (folder / FILE_NAME).exists():
                    if (folder / "trials").exists():
                        raise UserError(
                            f"a study would overwrite {folder}/trials. Use another folder"
                        )
                    store.save_as(folder)
        ledger = cls.open(folder) if folder else cls(store)
        stored = ledger.identity
        if stored.optimizer["name"] == wanted.optimizer["name"]:  # it may have gained settings
            again = registry.build(stored.optimizer | {"name": type(optimizer)})
            stored = replace(stored, optimizer=registry.describe(again))
        if found := list(differences(stored.spec(), wanted.spec())):
            listed = "; ".join(f"{key} is {a!r:.80}, not {b!r:.80}" for key, a, b in found[:5])
            raise UserError(f"{folder} holds a different study: its {listed}. Use another folder")
        if source != ledger.store.metadata.optimizer_folder:
            ledger.store.update(optimizer_folder=source)
        ledger.optimizer = optimizer
        return ledger

    @cached_property
    def optimizer(self) -> Optimizer:
        source = self.store.metadata.optimizer_folder
        built = registry.build(self.identity.optimizer, source)
        if source and Path(source).exists() and (other := registry.folder_of(built)) != source:
            raise UserError(
                f"this study's optimizer is in {source}, but Python took it from {other}"
            )
        return built

    def trials(self) -> list[Trial]:
        """All trials by id, with what other processes have written. Not a copy."""
        with self._mutex:
            changed, self._revision = self.store.since(self._revision)
            self._history.update(changed)
            return self._history.trials

    def finished(self, counting: Iterable[int] = ()) -> int:
        """How many trials are done or failed, or are among those ids."""
        with self._mutex:
            return len(self.trials()) - len(self._history.pending.difference(counting))

    @property
    def baseline(self) -> Trial | None:
        """The trial that `default` in an outcome constraint refers to, as of the last `trials`."""
        return self._history.baseline

    def front(self) -> list[Trial]:
        """The feasible trials that no other beats, in order of the first objective."""
        with self._mutex:
            trials = self.trials()
            return [trials[row] for row in self._history.scores().front() if trials[row].feasible]

    def best(self) -> Trial | None:
        """None with several objectives."""
        return None if self.goal.several else next(iter(self.front()), None)

    def nearest_miss(self) -> Trial | None:
        """Of the trials that break a limit, the one that breaks them least."""
        with self._mutex:
            misses = [trial for trial in self.trials() if trial.feasible is False]
            excess = self._history.scores().excess()
        return min(misses, key=lambda trial: excess[trial.id], default=None)

    def state(self) -> State:
        return self.store.state() or State.first(self.optimizer, self.space, self.identity.seed)

    def request(self) -> Request:
        """What the optimiser would be given now."""
        self.trials()
        forgiven = self.store.metadata.forgiven
        return request_for(self._history, self.state(), self.identity.seed, forgiven)

    def forgive(self) -> None:
        """Blames the failures so far on the objective, so that their points may be tried again."""
        self.store.update(forgiven=len(self.trials()))

    def _turn(self) -> AbstractContextManager[object]:
        """Askers take turns, so each sees the others' points. Tellers never wait."""
        return lock(self.store.folder, "ask") if self.store.folder else self._mutex

    def ask(self, owner: str = "ask", fan_out: FanOut = in_process) -> Trial:
        with self._turn():
            self._check_room(1)  # which also reads what is new
            params, state, notes = suggest(
                self.problem,
                self._history,
                self.state(),
                optimizer=self.optimizer,
                seed=self.identity.seed,
                fan_out=fan_out,
                forgiven=self.store.metadata.forgiven,
            )
            with self.store.transaction():
                trial_id = self.store.insert(params, owner, state.partition, notes)
                self.store.save_state(state)
        if "fallback" in notes:
            log.warning("trial %d: %s", trial_id, notes["fallback"])
        return self.trials()[trial_id].copy()

    def tell(self, trial_id: int, outcome: Outcome) -> None:
        self.store.finish(whole("a trial's id", trial_id, 0, MAX_TRIALS), outcome)

    def add(self, results: Sequence[tuple[Params, Outcome]]) -> None:
        """Stores results from elsewhere, all or none. Their parameters must be validated."""
        self._check_room(len(results))
        partition = self.state().partition
        with self.store.transaction():
            for params, outcome in results:
                self.tell(self.store.insert(params, "add", partition, {}), outcome)

    def _check_room(self, more: int) -> None:
        if len(self.trials()) + more > MAX_TRIALS:
            raise UserError(f"a study holds at most {MAX_TRIALS:,} trials")
