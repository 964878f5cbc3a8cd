"""Sets a study's budget of cost, and tells the optimiser how that or a budget of time stands."""

import math
from dataclasses import dataclass

import numpy as np

from orchestrator.engine.costs import Costs
from orchestrator.optimizers.history import History
from orchestrator.optimizers.protocol import Spending
from orchestrator.storage.store import Store

_LATEST = 10  # suggestions, whose times tell how long the next will take


@dataclass(frozen=True, kw_only=True)
class TimeLeft:
    """Of a run whose budget is time."""

    seconds: float
    total: float  # the budget, over all the study's runs
    parallel: int = 1
    timeout: float = math.inf  # of one trial, with all its repeats


def set_cost(store: Store, metric: str | None, budget: float | None) -> None:
    metadata = store.metadata
    if (metric, budget) != (metadata.cost, metadata.cost_budget):
        store.update(cost=metric, cost_budget=budget)


def spending_of(history: History, costs: Costs, time_left: TimeLeft | None) -> Spending | None:
    """A budget of cost comes before one of time. Past its end there is nothing left to plan."""
    if costs.budget is None:
        return _of_time(history, costs, time_left) if time_left else None
    room = costs.budget - costs.committed(history.pending - history.checks)
    if room <= 0:
        return None
    return Spending(
        costs=_of_todays_objective(costs.amounts, history),
        is_whole=costs.is_whole,
        share_left=room / costs.budget,
        room=room,
    )


def _of_time(history: History, costs: Costs, left: TimeLeft) -> Spending:
    """Each trial also costs its suggestion, so a very quick one saves less than it seems to.

    Suggestions are made one at a time, so each may hold up all the places of a parallel run.
    """
    thinking = _suggestion_seconds(history)
    overhead = thinking * left.parallel
    longest = min(max(left.seconds - thinking, 0), left.timeout)
    return Spending(
        costs=_of_todays_objective(costs.seconds, history) + overhead,
        is_whole=costs.is_whole,
        share_left=max(left.seconds, 0) / left.total,
        room=longest + overhead,
    )


def _suggestion_seconds(history: History) -> float:
    notes = [trial.notes for trial in history.trials[-_LATEST:]]
    times = [note["suggest_seconds"] for note in notes if "suggest_seconds" in note]
    return float(np.median(times)) if times else 0


def _of_todays_objective(amounts: np.ndarray, history: History) -> np.ndarray:
    known = amounts.copy()
    known[list(history.outdated)] = np.nan
    return known
