"""A stored study's trials, and the steps that add to them: ask, tell and add."""

import logging
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from orchestrator import optimizers
from orchestrator.core.feasible import candidates
from orchestrator.errors import SpaceExhausted, UserError, one_of, whole
from orchestrator.observations import Observations
from orchestrator.optimizers.protocol import FanOut, Request, in_process
from orchestrator.space.space import Params, Space
from orchestrator.store import FILE_NAME, Store
from orchestrator.threads import one_thread
from orchestrator.trial import Outcome, Trial

MAX_TRIALS = 100_000
log = logging.getLogger("addbo")


def identity(
    space: Space, direction: str, optimizer: Any, seed: int, metric: Any, task: Any = None
) -> dict[str, Any]:
    """What must stay the same for a study to continue. `task` is a built-in task's settings."""
    if not isinstance(metric, str | None):
        raise UserError(f"metric must be a name, not {metric!r}")
    method, seed = optimizers.build(optimizer), whole("seed", seed, 0)
    method.start(space, seed)
    space.check_feasible()
    return {
        "task": task,
        "space": space.spec(),
        "constraints": space.constraints,
        "direction": one_of("direction", direction, ["minimize", "maximize"]),
        "metric": metric,
        "optimizer": optimizers.describe(method),
        "seed": seed,
    }


def differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys at which two nested mappings differ, with both values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new or (isinstance(old, list) and _booleans(old) != _booleans(new)):
        yield key, old, new


def _booleans(entries: list[Any]) -> list[bool]:
    return [isinstance(entry, bool) for entry in entries]


def _lock(folder: Path, name: str, timeout: float = -1) -> FileLock:
    return FileLock(folder / f".{name}.lock", timeout=timeout)


@contextmanager
def claim(folder: Path | None) -> Iterator[None]:
    """Holds a folder for one runner. The system lets go when the process dies."""
    try:
        held = _lock(folder, "run", timeout=1).acquire() if folder else nullcontext()
    except Timeout:
        raise UserError(f"another process is running {folder}. Stop it, or wait") from None
    with held:
        yield


def is_running(folder: Path) -> bool:
    try:
        with _lock(folder, "run", timeout=0):
            return False
    except OSError as error:  # a read-only folder has no runner
        return isinstance(error, Timeout)


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.identity = store.get("identity")
        self.space = Space(self.identity["space"], self.identity["constraints"])
        self.metric: str | None = self.identity["metric"]
        self.sign = 1 if self.identity["direction"] == "minimize" else -1
        self._trials: list[Trial] = []
        self._pending: set[int] = set()
        self._seen = Observations(self.space, 0)
        self._revision = -1
        self._mutex = threading.RLock()

    @classmethod
    def open(cls, folder: str | Path) -> "Ledger":
        return cls(Store(Path(folder).expanduser().absolute()))

    @classmethod
    def begin(cls, wanted: dict[str, Any], folder: Path | None, config: Any = None) -> "Ledger":
        """Creates the study, or continues the one in the folder if it has the same identity."""
        store = Store(None)
        store.put("id", uuid.uuid4().hex)
        store.put("identity", wanted)
        store.put("config", config)
        if folder is None:
            return cls(store)
        with _lock(folder, "ask"):
            if not (folder / FILE_NAME).exists():
                if (folder / "trials").exists():
                    raise UserError(f"a study would overwrite {folder}/trials. Use another folder")
                store.save_as(folder)
        ledger = cls.open(folder)
        stored = ledger.identity | {"optimizer": optimizers.describe(ledger.optimizer)}
        if found := list(differences(stored, wanted)):
            listed = "; ".join(f"{key} is {a!r:.80}, not {b!r:.80}" for key, a, b in found[:5])
            raise UserError(f"{folder} holds a different study: its {listed}. Use another folder")
        return ledger

    @cached_property
    def optimizer(self) -> optimizers.Optimizer:
        return optimizers.build(self.identity["optimizer"])

    def trials(self) -> list[Trial]:
        """All trials by id, with what other processes have written. Not a copy."""
        with self._mutex:
            changed, self._revision = self.store.since(self._revision)
            for trial in changed:
                self._trials[trial.id : trial.id + 1] = [trial]
                self._pending.discard(trial.id)
                if trial.status == "pending":
                    self._pending.add(trial.id)
            return self._trials

    def finished(self, counting: Iterable[int] = ()) -> int:
        """How many trials are done or failed, or are among those ids."""
        with self._mutex:
            return len(self.trials()) - len(self._pending.difference(counting))

    def best(self) -> Trial | None:
        done = [trial for trial in self.trials() if trial.value is not None]
        return min(done, key=lambda trial: self.sign * (trial.value or 0.0), default=None)

    def state(self) -> dict[str, Any]:
        return self.store.get("state") or self.optimizer.start(self.space, self.identity["seed"])

    def partition(self, state: Mapping[str, Any] | None = None) -> list[list[str]]:
        groups = (state or self.state())["partition"]
        return [[self.space.names[axis] for axis in group] for group in groups]

    def request(self, fan_out: FanOut = in_process) -> Request:
        with self._mutex:
            if (forgiven := self.store.get("forgiven") or 0) != self._seen.forgiven:
                self._seen = Observations(self.space, forgiven)
            points, values, pending = self._seen.update(self.store)
        losses, seed = self.sign * values, self.identity["seed"]
        return Request(self.space, points, losses, pending, self.state(), seed, fan_out, forgiven)

    def forgive(self) -> None:
        """Blames the failures so far on the objective, so that their points may be tried again."""
        self.store.put("forgiven", len(self.trials()))

    def _turn(self) -> AbstractContextManager[object]:
        """Askers take turns, so each sees the others' points. Tellers and readers never wait."""
        return _lock(self.store.folder, "ask") if self.store.folder else self._mutex

    def ask(self, owner: str = "ask", fan_out: FanOut = in_process) -> Trial:
        with self._turn(), one_thread():
            started = time.perf_counter()
            request = self.request(fan_out)
            self._check_room(1)
            suggestion = self.optimizer.suggest(request)
            params = self._untried(suggestion.point, request)
            notes = suggestion.notes | {"suggest_seconds": time.perf_counter() - started}
            with self.store.transaction():
                trial_id = self.store.insert(params, owner, self.partition(suggestion.state), notes)
                self.store.put("state", suggestion.state)
        if "fallback" in notes:
            log.warning("trial %d: %s", trial_id, notes["fallback"])
        return self.trials()[trial_id]

    def _untried(self, point: np.ndarray, request: Request) -> Params:
        space, seen = self.space, self._seen
        latest = islice(reversed(self._trials), len(self._trials) - request.forgiven)
        first = all(trial.owner == "add" for trial in latest)
        if first and space.defaults and seen.is_new(params := space.with_defaults(point)):
            return params
        for near in candidates(space.domain, point, request.rng().spawn(1)[0]):
            if seen.is_new(params := space.decode(near)):
                return params
        raise SpaceExhausted(f"all {len(seen.tried)} points of the space have been tried")

    def tell(self, trial_id: int, outcome: Outcome, elapsed: float | None = None) -> None:
        """`elapsed` is the study's total running time, where a runner keeps it."""
        with self.store.transaction():
            if elapsed is not None:
                self.store.put("elapsed", elapsed)
            self.store.finish(whole("a trial's id", trial_id, 0, MAX_TRIALS), outcome)

    def add(self, results: Sequence[tuple[Params, Outcome]]) -> None:
        """Stores results from elsewhere, all or none. Their parameters must be validated."""
        self._check_room(len(results))
        partition = self.partition()
        with self.store.transaction():
            for params, outcome in results:
                self.store.finish(self.store.insert(params, "add", partition, {}), outcome)

    def _check_room(self, more: int) -> None:
        if len(self.trials()) + more > MAX_TRIALS:
            raise UserError(f"a study holds at most {MAX_TRIALS:,} trials")
