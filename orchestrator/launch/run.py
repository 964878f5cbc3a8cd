"""The one place that wires up a run: its trials, its maths, Ray and MLflow."""

import logging
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.execution import loop, offspring
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.reports import Address
from orchestrator.execution.salvage import salvaging
from orchestrator.execution.settings import Budget, Needs, RaySettings
from orchestrator.gp.runtime import left_alone
from orchestrator.integrations.mlflow.follower import follow
from orchestrator.integrations.mlflow.settings import destination
from orchestrator.integrations.mlflow.tracker import TrialTracker
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.stopping.rule import EarlyStopping
from orchestrator.storage.ledger import Ledger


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
    callbacks: Sequence[loop.Callback] = ()
    followed: bool = False  # by the mirror of its sweep
    users: bool = True  # whether the trials are the user's code, which may log to MLflow

    def check(self, stopping: EarlyStopping | None) -> None:
        if stopping and isinstance(self.evaluator, Evaluator) and self.evaluator.repeats > 1:
            raise UserError("early_stopping cannot take repeats: a trial has one curve")

    def has_work(self, ledger: Ledger) -> bool:
        spent = self.budget.spent(ledger, ledger.store.metadata.elapsed)
        return bool(self.evaluator and (not spent or ledger.open_check()))

    def warn_if_spent(self, ledger: Ledger) -> None:
        if (
            spent := self.budget.spent(ledger, ledger.store.metadata.elapsed)
        ) and not ledger.open_check():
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
    tracked = [ledger.store.on_disk()] if run.mlflow and not run.followed else []
    if tracked:
        destination(ledger.store)
    with follow(tracked) as links, display or nullcontext(), ExitStack() as stack:
        failure = None
        if isinstance(run.evaluator, loop.Batches):
            evaluate_all = partial(run.evaluator.evaluate, tracker=_tracker(ledger, run, stack))
            failure = loop.run_batches(ledger, evaluate_all, run.budget, run.parallel)
        elif run.evaluator:
            evaluator = replace(run.evaluator, goal=ledger.goal, study=ledger.store.folder)
            counted = math.inf if run.budget.steps < math.inf else None
            last = ledger.stopping.max_step if ledger.stopping else counted
            evaluator = replace(evaluator, reports=ledger.report, max_step=last)
            evaluator = replace(evaluator, side_by_side=run.parallel > 1 or run.sharers > 1)
            stack.enter_context(salvaging(ledger, evaluator))
            evaluate, fan_out = _workers(ledger, run, evaluator, stack)
            failure = loop.run(ledger, evaluate, run.budget, run.parallel, fan_out, run.callbacks)
    return Result(failure, links)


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
