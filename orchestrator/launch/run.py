"""The one place that wires up a run: its trials, its maths, Ray and MLflow."""

import logging
import math
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from orchestrator.analysis.pick import store_pick
from orchestrator.errors import UserError
from orchestrator.execution import loop, offspring
from orchestrator.execution.command import Command
from orchestrator.execution.edits import EditWatch
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.fingerprint import fingerprint
from orchestrator.execution.reports import Address
from orchestrator.execution.salvage import salvaging
from orchestrator.execution.scheduler import Callback, Scheduler
from orchestrator.execution.settings import Budget, Needs, RaySettings
from orchestrator.integrations.mlflow.follower import follow
from orchestrator.integrations.mlflow.settings import full_uri
from orchestrator.integrations.mlflow.tracker import TrialTracker
from orchestrator.launch.settling import settle_noise
from orchestrator.models.runtime import left_alone
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.secrecy import variables
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.versioning import Fingerprint


@dataclass(frozen=True, kw_only=True)
class Run:
    evaluator: Evaluator | loop.Batches | None  # None when people or schedulers evaluate
    budget: Budget
    parallel: int = 1
    mlflow: bool = False
    ray: RaySettings = field(default_factory=lambda: RaySettings(mode="none"))
    needs: Needs = field(default_factory=Needs)
    upload: Path | None = None  # the user's files, which a cluster's workers need
    sharers: int = 1  # studies that use the cluster at once
    callbacks: Sequence[Callback] = ()
    followed: bool = False  # by the mirror of its sweep
    users: bool = True  # whether the trials are the user's code, which may log to MLflow

    def check(self, stopping: EarlyStopping | None) -> None:
        if stopping and isinstance(self.evaluator, Evaluator) and self.evaluator.repeats > 1:
            raise UserError("early_stopping cannot take repeats: a trial has one curve")

    def check_variables(self) -> None:
        """Refuses a run that lacks one, and has the secrets among them masked from now on."""
        if isinstance(self.evaluator, Evaluator):
            self.evaluator.resolved()
        if self.ray.mode in ("cluster", "job"):
            variables.resolved([self.ray.address, self.ray.runtime_env])

    def fingerprint(self) -> Fingerprint | None:
        """Of the user's objective, as it is now."""
        if not (self.users and isinstance(self.evaluator, Evaluator)):
            return None
        return fingerprint(self.evaluator.objective, self.evaluator.root)

    def _spent(self, ledger: Ledger) -> str | None:
        """Why no trial will run, if none will."""
        is_in_doubt = ledger.store.metadata.suspicion or ledger.wants_recheck()
        if ledger.open_check() or (self.budget.trials and is_in_doubt):
            return None
        return self.budget.spent(ledger, ledger.store.metadata.elapsed)

    def has_work(self, ledger: Ledger) -> bool:
        return bool(self.evaluator) and not self._spent(ledger)

    def warn_if_spent(self, ledger: Ledger) -> None:
        if spent := self._spent(ledger):
            held = f"the study has {ledger.finished()} finished trials, and a budget is a total"
            logging.getLogger("addbo").warning("nothing was run, since %s: %s", spent, held)


@dataclass(frozen=True)
class Result:
    failure: str | None  # the reason, if the trials kept failing
    links: dict[str, str]  # see `follow`


def execute(
    ledger: Ledger, run: Run, display: AbstractContextManager[None] | None = None
) -> Result:
    """Runs a study whose folder the caller has claimed. `display` is entered around the trials."""
    run.check(ledger.stopping)
    run.check_variables()
    tracked = [ledger.store.on_disk()] if run.mlflow and not run.followed else []
    if tracked:
        full_uri(ledger.store)
    with follow(tracked) as links, display or nullcontext(), ExitStack() as stack:
        failure = _run_trials(ledger, run, stack) if run.evaluator else None
    return Result(failure, links)


def _run_trials(ledger: Ledger, run: Run, stack: ExitStack) -> str | None:
    """Returns the reason if they kept failing."""
    had_work = run.has_work(ledger)
    if isinstance(run.evaluator, loop.Batches):
        evaluate_all = partial(run.evaluator.evaluate, tracker=_tracker(ledger, run, stack))
        scheduler = Scheduler(ledger, run.budget, lambda trial: evaluate_all([trial])[0])
        loop.run_batches(scheduler, evaluate_all, run.parallel)
    else:
        evaluator = _for_study(ledger, run)
        stack.enter_context(salvaging(ledger, evaluator))
        evaluate, fan_out = _workers(ledger, run, evaluator, stack)
        watch = None
        if run.users and had_work:
            look = partial(fingerprint, evaluator.objective, evaluator.root)
            watch = EditWatch(look, is_reread=isinstance(evaluator.objective, Command))
            stack.callback(watch.finish, ledger)
        scheduler = Scheduler(
            ledger,
            run.budget,
            lambda trial: evaluate(trial, threading.Event()),
            fan_out=fan_out,
            callbacks=run.callbacks,
            watch=watch,
        )
        loop.run(scheduler, evaluate, run.parallel)
    if had_work and scheduler.has_time_left:
        settle_noise(ledger, scheduler.outages.probe)
    if had_work and ledger.store.folder:
        store_pick(ledger)
    return scheduler.failure


def _for_study(ledger: Ledger, run: Run) -> Evaluator:
    assert isinstance(run.evaluator, Evaluator)
    counted = math.inf if run.budget.steps < math.inf else None
    return replace(
        run.evaluator.resolved(),
        goal=ledger.goal,
        study=ledger.store.folder,
        reports=ledger.report,
        max_step=ledger.stopping.max_step if ledger.stopping else counted,
        side_by_side=run.parallel > 1 or run.sharers > 1,
    )


def _tracker(ledger: Ledger, run: Run, stack: ExitStack) -> TrialTracker | None:
    if not (run.mlflow and run.users and run.has_work(ledger)):
        return None
    if tracker := TrialTracker.awaited(ledger.store.on_disk()):
        stack.enter_context(tracker.session())
    return tracker


def _workers(
    ledger: Ledger, run: Run, evaluator: Evaluator, stack: ExitStack
) -> tuple[loop.Evaluate, FanOut]:
    """What evaluates the trials, and what runs the optimiser's maths."""
    if run.ray.mode != "none" and run.has_work(ledger):
        from orchestrator.execution.ray import calls, capacity, fan_out, session, trials

        stack.enter_context(session.connected(run.ray, run.upload))
        capacity.check_fit(run.needs, run.parallel)
        home = replace(Address.of(ledger), relay=calls.relay_here())
        evaluator = replace(evaluator, reports=home.report, tracker=_tracker(ledger, run, stack))
        tasks = trials.RayTrials(evaluator, run.needs, run.parallel)
        return tasks, fan_out.RayFanOut(run.ray.pack, run.sharers, tasks.recent)
    tracker = _tracker(ledger, run, stack)
    if run.parallel > 1:  # threads would share the output that is to be captured
        evaluator = replace(evaluator, isolate=evaluator.capture)
        if evaluator.stays_in_process:
            stack.enter_context(left_alone())
            tracker = tracker and replace(tracker, threads=True)
    if evaluator.stays_in_process:
        stack.enter_context(offspring.watched())
    return replace(evaluator, tracker=tracker), in_process
