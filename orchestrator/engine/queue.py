"""The trials that the user wants next."""

import json
from collections.abc import Mapping
from typing import Any

from orchestrator.engine.ranking import Ranking
from orchestrator.engine.spelling import Spelling
from orchestrator.errors import UserError
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params, Space
from orchestrator.storage.metadata import Metadata
from orchestrator.storage.store import Store

MAX_QUEUED = 1_000


def new_entries(space: Space, metadata: Metadata, entries: Any, *, once: bool) -> list[Params]:
    """Checks what is to be queued, and gives it as it is stored. `once` leaves out any repeat."""
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise UserError(f"enqueue takes parameters like {{rate: 0.1}}, not {entries!r:.100}")
    spelling = Spelling.of(metadata)
    stored = [space.stored(spelling.as_stored(entry)) for entry in entries]
    wanted = json.loads(as_json("the parameters", stored))
    new = [entry for entry in wanted if not (once and entry in metadata.enqueued)]
    if new and len(metadata.queue) + len(new) > MAX_QUEUED:
        raise UserError(f"the queue holds at most {MAX_QUEUED:,} trials")
    for entry in new:
        try:
            space.completed(entry, space.defaults)
        except UserError as error:
            raise UserError(f"enqueue: {error}") from None
    return new


def enqueue(store: Store, space: Space, entries: Any, *, once: bool = False) -> None:
    """Parameters for the next trials, all or none. With `once`, a repeat adds nothing."""
    new = new_entries(space, store.metadata, entries, once=once)
    if not new:
        return
    with store.transaction():
        before = store.metadata
        store.update(queue=before.queue + new)
        if once:
            store.update(enqueued=before.enqueued + new)


def completed(ranking: Ranking, entry: Mapping[str, Any]) -> Params:
    """What the entry leaves out is as in the best trial, or else its default."""
    problem, front = ranking.problem, ranking.front()
    leader = front[0] if front else ranking.observed()
    others = problem.space.defaults | (problem.view(leader) if leader else {})
    return problem.space.completed(entry, others)
