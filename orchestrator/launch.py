"""Carries out plans: opens their studies, starts Ray, and runs."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from orchestrator import runner
from orchestrator.errors import UserError
from orchestrator.exchange.warm_start import warm_start
from orchestrator.ledger import Ledger, claim, differences
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.plan import Plan
from orchestrator.sweep import is_sweep
from orchestrator.tracking.follower import resolve_uri

log = logging.getLogger("addbo")


@contextmanager
def opened(plan: Plan) -> Iterator[Ledger]:
    """The plan's study, claimed, with any changed settings recorded in it."""
    if is_sweep(plan.out):
        raise UserError(f"{plan.out} holds a sweep. Add -m, or use another folder")
    with claim(plan.out):
        ledger = Ledger.begin(plan.identity, plan.out, plan.config)
        store, mlflow = ledger.store, plan.config["mlflow"]
        with store.transaction():
            for change in differences(store.get("config") or plan.config, plan.config):
                if not change[0].startswith("source"):
                    store.record_change(*change)
                if change[0] in ("task.function", "task.command") and ledger.best():
                    log.warning("%s has changed, but earlier results still count", change[0])
            store.put("config", plan.config)
            store.put("optimum", plan.optimum)
            uri = resolve_uri(mlflow["uri"] or (store.get("mlflow") or {}).get("uri"))
            store.put("mlflow", {"uri": uri, "experiment": mlflow["experiment"]})
        if plan.warm_start:
            warm_start(ledger, plan.warm_start)
        if has_work(plan, ledger):
            store.put("ended", None)
        yield ledger


def has_work(plan: Plan, ledger: Ledger) -> bool:
    in_time = (ledger.store.get("elapsed") or 0) < plan.budget.seconds
    return plan.evaluator is not None and ledger.finished() < plan.budget.trials and in_time


def execute(plan: Plan, ledger: Ledger, sharers: int = 1) -> str | None:
    """Runs a claimed study. Returns the reason if every trial failed."""
    if plan.evaluator is None:
        if plan.budget.trials:
            log.warning("there is no task.function or task.command, so nothing was run")
        return None
    if plan.budget.seconds < math.inf and plan.evaluator.timeout == math.inf:
        log.warning(
            "budget.time lets running trials finish; only trial.timeout ends one that hangs"
        )
    evaluate: runner.Evaluate = replace(plan.evaluator, capture=True, isolate=plan.parallel > 1)
    fan_out: FanOut = in_process
    with ExitStack() as stack:
        if plan.ray.mode != "none" and has_work(plan, ledger):
            from orchestrator.cluster.session import connected, on_ray

            stack.enter_context(connected(plan.ray, plan.root))
            cluster = on_ray(plan.evaluator, plan.parallel, plan.needs, plan.ray.pack, sharers)
            evaluate, fan_out = stack.enter_context(cluster)
        runner.run(ledger, evaluate, plan.budget, plan.parallel, fan_out)
    return runner.failure(ledger)


def _member(plan: Plan, sharers: int = 1) -> str | None:
    """Runs one study of a sweep, and returns what went wrong instead of raising it."""
    try:
        with claim(plan.out):
            ledger = Ledger.open(plan.out)
            try:
                return execute(plan, ledger, sharers)
            except UserError as error:
                ledger.store.put("ended", {"status": "failed", "reason": str(error)})
                raise
    except Exception as error:
        return str(error) if isinstance(error, UserError) else repr(error)


def execute_sweep(plans: Sequence[Plan]) -> Iterator[tuple[Path, str | None]]:
    """Yields each study's folder as it ends, with its error if it has one."""
    busy = []
    for plan in plans:
        if plan.ray.mode != "none" and has_work(plan, Ledger.open(plan.out)):
            busy.append(plan)
        else:
            yield plan.out, _member(plan)
    if busy:
        from orchestrator.cluster.loops import side_by_side
        from orchestrator.cluster.session import connected

        with connected(busy[0].ray, busy[0].root):
            for plan, error in side_by_side(_member, busy, busy[0].needs, busy[0].parallel):
                yield plan.out, error
