"""Gives a study the results of another study, or of a table."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from orchestrator.engine.engine import Engine
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError, number
from orchestrator.exchange.columns import Columns
from orchestrator.exchange.results import Row, read_rows
from orchestrator.exchange.sheet import Sheet
from orchestrator.problem.results import judge
from orchestrator.space.parameters import Choice, count, level
from orchestrator.space.space import Params, Space
from orchestrator.trial import Outcome, Owner, Status, Trial

_LISTED = 20  # reasons for leaving rows out
log = logging.getLogger("addbo")


@dataclass(frozen=True)
class Found:
    results: list[tuple[Params, Outcome]]  # that fit the space
    axes: list[str]  # that the source has
    account: str  # of what was taken and what was not


def from_study(source: Snapshot, target: Snapshot) -> Found:
    ours, theirs = target.goal.objectives[0], source.goal.objectives[0]
    if theirs.direction != ours.direction and not source.goal.several:
        log.warning("warm_start: that study's direction is %s", theirs.direction)

    def rows() -> Iterator[Row]:
        for trial in source.trials:
            outcome: Outcome | str = Outcome(trial.value, trial.error, trial.metrics)
            renamed = ours.metric not in (None, theirs.metric) and (trial.metrics or theirs.metric)
            if trial.status in (Status.PENDING, Status.STOPPED):
                outcome = f"it is {trial.status}"
            elif trial.outdated:
                outcome = "it measured an earlier objective"
            elif trial.check:
                outcome = "it is a rerun by confirm or simplify"
            elif renamed or (
                trial.error is None and (source.goal.several or not target.goal.plain)
            ):
                value = {} if trial.value is None else {theirs.name: trial.value}
                outcome = judge(target.goal, trial.metrics | value)
                outcome = outcome if outcome.error is None else outcome.error
            if isinstance(outcome, Outcome):
                outcome = replace(outcome, attributes=trial.attributes)
            flat = source.problem.view(trial)
            yield f"trial {trial.id}", {a: flat[a] for a in flat if a in target.space.axes}, outcome

    return _sifted(rows(), source.space.names, target.space)


def from_sheet(sheet: Sheet, target: Snapshot) -> Found:
    columns = Columns.of(sheet.header, target.problem)
    rows = read_rows(sheet, columns, target.problem)
    found = _sifted(rows, [*columns.params, *columns.strangers], target.space)
    used = ", ".join(repr(sheet.header[place]) for place in columns.outcomes.values())
    return replace(found, account=f"{found.account}\n  the results are from {used}")


def _sifted(rows: Iterable[Row], axes: list[str], space: Space) -> Found:
    """`axes` are the source's. A fixed parameter keeps the value that a row had."""
    fixed = {axis: level(p, 0) for axis, p in space.axes.items() if count(p) == 1}
    assumed = {axis: value for axis, value in space.defaults.items() if axis not in axes}
    results, left_out = [], defaultdict(list)
    for where, flat, outcome in rows:
        try:
            if isinstance(outcome, str):
                raise UserError(outcome)
            valid = space.flatten(space.validate(assumed | flat | fixed))
            had = {a: flat[a] for a in fixed if a in flat and a in valid and flat[a] != fixed[a]}
            for axis in (axis for axis in had if not isinstance(space.axes[axis], Choice)):
                number(f"parameter {axis!r}", had[axis])
            results.append((space.nest(valid | had), outcome))
        except UserError as reason:
            left_out[str(reason)].append(where)
    reasons = [
        f"{', '.join(places[:5])}{f' and {len(places) - 5} more' * (len(places) > 5)}: {reason}"
        for reason, places in sorted(left_out.items(), key=lambda pair: -len(pair[1]))
    ]
    lines = reasons[:_LISTED] + ["..."] * (len(reasons) > _LISTED)
    if not results:
        lacking = any(axis not in (*axes, *assumed, *fixed) for axis in space.axes)
        lines += ["a parameter that it lacks needs a default"] * lacking
        raise UserError("\n  ".join(["it holds no result that fits the space", *lines]))
    if assumed:
        lines.append(f"these are taken to have had their defaults: {', '.join(assumed):.300}")
    if extra := [axis for axis in axes if axis not in space.axes]:
        lines.append(f"ignoring its parameters {', '.join(extra):.300}")
    failed, dropped = sum(bool(o.error) for _, o in results), sum(map(len, left_out.values()))
    done = len(results) - failed
    counts = f"took {len(results)} ({done} done, {failed} failed) and left out {dropped}"
    return Found(results, axes, "\n  ".join([counts, *lines]))


def add_new(engine: Engine, found: Found, source: str, *, again: bool) -> int:
    """Returns how many the study lacked. `again` says that their source was read before."""
    snapshot = engine.snapshot()
    shared = [
        a
        for a in found.axes
        if all(a in s.axes for s in (*snapshot.problem.earlier, snapshot.problem.space))
    ]

    def settings(flat: Params) -> str:
        return json.dumps([flat.get(axis) for axis in shared])

    def result(of: Trial | Outcome) -> tuple[float | None, ...]:
        return of.value, *(
            ()
            if snapshot.problem.goal.plain
            else map(of.metrics.get, snapshot.problem.goal.outcomes)
        )

    held, new = (
        Counter((settings(snapshot.problem.view(t)), result(t)) for t in snapshot.trials),
        [],
    )
    for params, outcome in found.results:
        held[key := (settings(snapshot.problem.space.flatten(params)), result(outcome))] -= 1
        if held[key] < 0:
            new.append((params, outcome))
    changed = {json.dumps(params) for params, _ in new} if again else set()
    for trial in (t for t in snapshot.trials if t.owner == Owner.ADD and t.params_json in changed):
        if held[settings(snapshot.problem.view(trial)), result(trial)] > 0:
            raise UserError(
                f"it now has another value for trial {trial.id}, and stored results never change. "
                "Export this study, correct that file, and start a new one"
            )
    engine.add(new, source)
    return len(new)
