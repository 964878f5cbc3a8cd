"""Opens a study from its spec, whichever way in made that."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.config import stored
from orchestrator.engine import queue
from orchestrator.engine.continuing import begin, change
from orchestrator.engine.engine import Engine
from orchestrator.engine.spending import set_cost
from orchestrator.engine.stopping import set_stopping
from orchestrator.engine.versioning import Fingerprint, declare
from orchestrator.errors import UserError
from orchestrator.launch import related
from orchestrator.launch.warm_start import warm_start
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem import Problem
from orchestrator.storage.metadata import Metadata
from orchestrator.trial import Status

if TYPE_CHECKING:
    from orchestrator.config.spec import AppSpec, StudySpec


def open_study(
    spec: "StudySpec",
    optimizer: Optimizer,
    folder: Path | None,
    *,
    fingerprint: Fingerprint | None = None,
    sources: Sequence[Any] | None = None,
) -> Engine:
    """Begins the study, or continues the one in the folder and records what has changed.

    Without a folder it is held in memory. `fingerprint` is that of the objective, if it is known.
    `sources` stands in for the spec's `related`, and may hold studies that are in memory.
    """
    sources_update = _read_sources(spec, spec.related if sources is None else sources, folder)
    engine = begin(spec.identity, optimizer, folder, spec.config)
    store = engine.store
    if spec.enqueue:  # checked first, so that a typing error there changes nothing
        queue.new_entries(spec.identity.problem.space, store.metadata, spec.enqueue, once=True)
    cost, cost_budget = _cost_of(spec, store.metadata)
    change_problem(engine, spec.identity.problem)
    declare(engine, fingerprint, spec.version, _known_edits(spec, store.metadata))
    if spec.app:
        _record_app(engine, spec.app)
    if spec.run:
        spec.run.mlflow.settings().apply(store)
    if spec.warm_start:
        warm_start(engine, spec.warm_start)
    if sources_update:
        sources_update.apply(store)
    if spec.enqueue:
        queue.enqueue(store, engine.problem.space, spec.enqueue, once=True)
    if not spec.keeps_stopping:
        set_stopping(store, spec.early_stopping)
    set_cost(store, cost, cost_budget)
    if spec.config:  # last, so that a refused config is not resumed
        with store.transaction():
            stored.save(store, spec.config)
            store.update(optimum=spec.optimum)
    return engine


def _cost_of(spec: "StudySpec", before: Metadata) -> tuple[str | None, float | None]:
    """The metric and its budget. A budget is kept only for the metric that it was given for."""
    if spec.run:
        return spec.cost, spec.run.budget.cost
    cost = spec.cost or before.cost
    if spec.cost_budget and not cost:
        raise UserError(
            'cost_budget needs `cost`, the name of a metric, like cost="seconds". '
            "For time, give `optimize` a time_budget"
        )
    kept_budget = before.cost_budget if cost == before.cost else None
    return cost, spec.cost_budget or kept_budget


def _read_sources(
    spec: "StudySpec", sources: Sequence[Any] | None, folder: Path | None
) -> related.Update | None:
    """Comes first, so that a source which is refused changes nothing."""
    if sources is None:
        return None
    mlflow_uri = spec.run.mlflow.uri if spec.run else None
    return related.follow_list(sources, spec.identity.problem, folder, mlflow_uri)


def change_problem(engine: Engine, problem: Problem) -> list[str]:
    """Gives the study that space, those limits and those workloads, and says what has changed."""
    workloads = engine.problem.workloads

    def follow() -> None:
        stored.follow_problem(engine.store, problem)
        stored.follow_workloads(engine.store, workloads, problem.workloads)

    return change(engine, problem, follow)


def _known_edits(spec: "StudySpec", before: Metadata) -> list[str]:
    """The parts of the objective that the spec itself shows to have changed."""
    if spec.config:
        return stored.edited_keys(before, spec.config)
    if spec.app and _has_new_overrides(spec.app, before):
        return ["the fixed overrides"]
    return []


def _has_new_overrides(app: "AppSpec", before: Metadata) -> bool:
    return before.fixed not in (None, app.fixed)


def _record_app(engine: Engine, app: "AppSpec") -> None:
    store = engine.store
    ended = [trial.id for trial in engine.snapshot().trials if trial.status != Status.PENDING]
    with store.transaction():
        before = store.metadata
        if _has_new_overrides(app, before):
            store.record_change("overrides", before.fixed, app.fixed)
            period = [max(ended, default=-1), before.fixed]
            store.update(earlier_fixed=[*before.earlier_fixed, period])
        written = {key: before.written.get(key, {}) | texts for key, texts in app.written.items()}
        store.update(fixed=app.fixed, written=written, name=app.name)
