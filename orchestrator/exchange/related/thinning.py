"""Chooses the rows to keep of a large source: its best, and an even draw of the rest."""

import numpy as np

from orchestrator.exchange.related.past import Result
from orchestrator.problem.related import Directions

MAX_ROWS = 1_000
_BEST = 200  # of those


def kept_rows(results: list[Result], objectives: Directions) -> list[int]:
    """Their places, in order. Where the direction is unknown, both ends count as the best."""
    if len(results) <= MAX_ROWS:
        return list(range(len(results)))
    rankings = []
    for name, direction in objectives.items():
        values = np.array([(result or {}).get(name, np.nan) for result in results])
        if direction != "maximize":
            rankings.append(np.argsort(values, kind="stable"))
        if direction != "minimize":
            rankings.append(np.argsort(-values, kind="stable"))
    best = np.unique([ranking[: _BEST // len(rankings)] for ranking in rankings])

    # At random, since every nth row of a grid search would share a value.
    rest = np.setdiff1d(np.arange(len(results)), best)
    drawn = np.random.default_rng(0).choice(rest, MAX_ROWS - len(best), replace=False)
    return np.union1d(best, drawn).tolist()
