"""The trials that the user wants next."""

import json
from collections.abc import Mapping
from typing import Any

from orchestrator.engine.ranking import Ranking
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params
from orchestrator.storage.store import Store

MAX_QUEUED = 1_000


def _as_stored(snapshot: Snapshot, entries: Any) -> list[dict[str, Any]]:
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise UserError(f"enqueue takes parameters like {{rate: 0.1}}, not {entries!r:.100}")
    stored = [snapshot.space.stored(snapshot.spelling.as_stored(entry)) for entry in entries]
    return json.loads(as_json("the parameters", stored))


def enqueue(store: Store, snapshot: Snapshot, entries: Any, *, once: bool = False) -> None:
    """Parameters for the next trials, all or none. With `once`, a repeat adds nothing."""
    wanted = _as_stored(snapshot, entries)
    with store.transaction(write=bool(wanted)):
        before = store.metadata
        new = [entry for entry in wanted if not (once and entry in before.enqueued)]
        if not new:
            return
        if len(before.queue) + len(new) > MAX_QUEUED:
            raise UserError(f"the queue holds at most {MAX_QUEUED:,} trials")
        for entry in new:
            try:
                snapshot.space.completed(entry, snapshot.space.defaults)
            except UserError as error:
                raise UserError(f"enqueue: {error}") from None
        store.update(queue=before.queue + new)
        if once:
            store.update(enqueued=before.enqueued + new)


def completed(ranking: Ranking, entry: Mapping[str, Any]) -> Params:
    """What the entry leaves out is as in the best trial, or else its default."""
    problem, front = ranking.problem, ranking.front()
    leader = front[0] if front else ranking.observed()
    others = problem.space.defaults | (problem.view(leader) if leader else {})
    return problem.space.completed(entry, others)
