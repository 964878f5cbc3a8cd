"""Carries out a plan: opens its study, starts MLflow and Ray, and runs."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from orchestrator import runner
from orchestrator.exchange.warm_start import warm_start
from orchestrator.ledger import Ledger, claim, differences
from orchestrator.optimizers.protocol import FanOut, in_process
from orchestrator.plan import Plan
from orchestrator.tracking.follower import resolve_uri

log = logging.getLogger("addbo")


@contextmanager
def opened(plan: Plan) -> Iterator[Ledger]:
    """The plan's study, claimed, with any changed settings recorded in it."""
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
        yield ledger


def has_work(plan: Plan, ledger: Ledger) -> bool:
    finished = sum(trial.status != "pending" for trial in ledger.trials())
    in_time = (ledger.store.get("elapsed") or 0) < plan.budget.seconds
    return finished < plan.budget.trials and in_time


def execute(plan: Plan, ledger: Ledger) -> None:
    if plan.evaluator is None:
        if plan.budget.trials:
            log.warning("there is no task.function or task.command, so nothing was run")
        return
    isolate = plan.parallel > 1
    evaluate: runner.Evaluate = replace(plan.evaluator, capture=True, isolate=isolate)
    fan_out: FanOut = in_process
    with ExitStack() as stack:
        if plan.ray.mode != "none" and has_work(plan, ledger):
            ledger.store.put("ended", None)
            from orchestrator.cluster.session import on_ray

            cluster = on_ray(plan.evaluator, plan.parallel, plan.ray, plan.needs)
            evaluate, fan_out = stack.enter_context(cluster)
        runner.run(ledger, evaluate, plan.budget, plan.parallel, fan_out)
