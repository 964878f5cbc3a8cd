"""Matches a source's parameters and metrics to today's by name, and accounts for the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from orchestrator.errors import UserError
from orchestrator.exchange.columns import name_key
from orchestrator.exchange.found import reasons
from orchestrator.exchange.related.masking import Masker
from orchestrator.exchange.related.past import Past, Result
from orchestrator.exchange.related.tables import shares_nothing
from orchestrator.exchange.related.thinning import MAX_ROWS, kept_rows
from orchestrator.exchange.related.values import UNUSABLE, Translation, measure_alike
from orchestrator.inputs.names import unknown
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.related import (
    RelatedStudy,
    direction_of,
    has_place_on,
    metrics_for,
    named_outcomes,
)
from orchestrator.secrecy import variables
from orchestrator.space.parameters import NO_DEFAULT, Choice, Parameter, as_text, misfit
from orchestrator.space.space import Params, Space

_MAX_METRICS = 30  # that are kept, since the study may gain a limit on one
_MAX_NAMED = 12  # in one line of the account
_WAYS = {
    "minimize": "lower is better",
    "maximize": "higher is better",
    None: "its direction will be learned",
}


def related_study(name: str, past: Past, problem: Problem, metric: str = "") -> RelatedStudy:
    """`metric` is the one that the user wants for the source's objective, if any."""
    parameters = _Parameters(past, problem.space)
    rows = parameters.rows
    results = [past.results[where] for where in rows]
    left_out = reasons(past.left_out | parameters.left_out)
    if not any(results):
        raise UserError("\n  ".join(["it holds no result", *left_out]))

    metrics = _Metrics(past, problem.goal, metric)
    results = list(map(metrics.renamed, results))
    teaching = metrics_for(problem.goal, metrics.directions)
    objectives = {name: metrics.directions[name] for name in teaching if name}
    kept = kept_rows(results, objectives)

    failed = results.count(None)
    account = [f"took {len(results)} ({len(results) - failed} done, {failed} failed)"]
    if len(kept) < len(results):
        account.append(f"kept the best and a draw of the others, {MAX_ROWS:,} in all")
    account += [*parameters.account(), *metrics.account(), *left_out]
    params = list(rows.values())
    wheres, infeasible = list(rows), set(past.infeasible)
    return RelatedStudy(
        name=name,
        params=[params[row] for row in kept],
        results=[results[row] for row in kept],
        directions=metrics.directions,
        infeasible=[place for place, row in enumerate(kept) if wheres[row] in infeasible],
        matched=parameters.matched,
        account=variables.censored(account),
    )


def _paired(theirs: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """From their names to ours: the same name or, failing that, the only one that is nearly so."""
    pairs = {name: name for name in theirs if name in ours}
    alike = defaultdict(list)
    for name in theirs:
        if name not in pairs:
            alike[name_key(name)].append(name)
    for name in ours:
        if name not in pairs and len(alike[name_key(name)]) == 1:
            pairs[alike.pop(name_key(name))[0]] = name
    return pairs


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    listed = ", ".join(f"{name:.80}" for name in names[:_MAX_NAMED])
    if len(names) > _MAX_NAMED:
        listed += f" and {len(names) - _MAX_NAMED} more"
    return listed


class _Parameters:
    """`rows` has the source's values under today's names.

    A parameter that only the source has keeps its own, since the space may come to have it.
    """

    def __init__(self, past: Past, space: Space) -> None:
        self._past = past
        self._space = space
        self._mask = Masker()
        self._remarks: list[str] = []
        self._columns: dict[str, dict[str, Any]] = {}  # by today's axis, and then by row

        pairs = _paired(past.axes, space.axes)
        self._extra = [axis for axis in past.axes if axis not in pairs]
        for theirs, ours in pairs.items():
            self._match(theirs, ours)
        if not self._columns:
            raise UserError("\n  ".join([str(shares_nothing(past.axes)), *self._remarks]))
        self.matched = [axis for axis in space.names if axis in self._columns]

        self.rows: dict[str, Params] = {}
        self.left_out: dict[str, list[str]] = defaultdict(list)
        for where in past.params:
            self._add_row(where)

    def _match(self, theirs: str, ours: str) -> None:
        past = self._past
        parameter = self._space.axes[ours]
        values = {where: row[theirs] for where, row in past.params.items() if theirs in row}
        if not values:
            return
        unit = past.units.get(theirs)
        if not measure_alike(unit, parameter.unit):
            self._remarks.append(
                f"{ours} is left out: it was in {unit}, and is in {parameter.unit}"
            )
            return
        translate = Translation.of(
            parameter, values.values(), unit, past.specials.get(theirs, NO_DEFAULT)
        )
        column = self._translated(ours, values, translate)
        if column is None:
            example = self._mask(ours, as_text(next(iter(values.values()))))
            self._remarks.append(f"{ours} is left out: no value fits, such as {example!r:.80}")
            return
        if translate.remark:
            self._remarks.append(f"{ours}: {translate.remark}")
        self._columns[ours] = column

    def _translated(
        self, axis: str, values: dict[str, Any], translate: Translation
    ) -> dict[str, Any] | None:
        """None if no value has a place on today's axis."""
        parameter = translate.parameter
        distinct = {repr(value): value for value in values.values()}
        todays = {key: translate(value) for key, value in distinct.items()}
        gone = [key for key, value in todays.items() if _is_gone(parameter, value)]
        if len(gone) + sum(value is UNUSABLE for value in todays.values()) == len(todays):
            return None
        if gone:
            todays |= {key: self._mask(axis, todays[key]) for key in gone}
            options = _listed(as_text(todays[key]) for key in gone)
            self._remarks.append(f"{axis} had other options too: {options}")
        return {where: todays[repr(value)] for where, value in values.items()}

    def _add_row(self, where: str) -> None:
        row = {axis: column[where] for axis, column in self._columns.items() if where in column}
        for axis, value in row.items():
            if value is UNUSABLE:
                self.left_out[f"its {axis} is no number that could be compared"].append(where)
                return
        original = self._past.params[where]
        extra = {axis: self._mask(axis, original[axis]) for axis in self._extra if axis in original}
        self.rows[where] = row | extra

    def account(self) -> list[str]:
        names = self._space.names
        lines = [f"matched {len(self.matched)} of {len(names)} parameters: {_listed(self.matched)}"]
        if lacking := [axis for axis in names if axis not in self._columns]:
            lines.append(f"it says nothing of {_listed(lacking)}")
        gaps = [
            axis
            for axis, column in self._columns.items()
            if len(column) < len(self._past.params) and not self._space.axes[axis].when
        ]
        if gaps:
            lines.append(
                f"where a row lacks these, their default or middle counts: {_listed(gaps)}"
            )
        if self._extra:
            lines.append(f"left out, since this study lacks them: {_listed(self._extra)}")
        return lines + self._remarks[:_MAX_NAMED]


def _is_gone(parameter: Parameter, value: Any) -> bool:
    """Whether it is an option that today's choice lacks, and that has no neighbour there."""
    if not isinstance(parameter, Choice) or value is UNUSABLE:
        return False
    return not has_place_on(parameter, value) and bool(misfit(parameter, value))


class _Metrics:
    """`directions` has the metrics to keep: the objectives, then today's outcomes, then others."""

    def __init__(self, past: Past, goal: Goal, chosen: str) -> None:
        self._goal = goal
        found = list(
            dict.fromkeys(name for result in past.results.values() for name in result or ())
        )
        pairs = _paired(found, named_outcomes(goal))
        objectives = past.objectives
        if chosen:
            name = next(iter(_paired(found, [chosen])), None)
            if name is None:
                raise unknown("metric", chosen, found)
            objectives = {name: objectives.get(name)}
            # The user's choice goes before a metric that merely has the objective's name.
            first = goal.objectives[0].name
            found = [other for other in found if other == name or pairs.get(other) != first]

        in_order = dict.fromkeys([*objectives, *(name for name in pairs if name in found), *found])
        self._names = {name: pairs.get(name, name) for name in islice(in_order, _MAX_METRICS)}
        self.directions = {ours: objectives.get(theirs) for theirs, ours in self._names.items()}

    def renamed(self, result: Result) -> Result:
        if result is None:
            return None
        return {ours: result[theirs] for theirs, ours in self._names.items() if theirs in result}

    def account(self) -> list[str]:
        goal = self._goal
        lines = []
        for outcome, metric in zip(goal.outcomes, metrics_for(goal, self.directions), strict=True):
            if metric is None:
                lines.append(f"it has no result for {outcome}")
            else:
                way = _WAYS[direction_of(metric, outcome, goal, self.directions)]
                lines.append(f"its {metric!r} stands for {outcome}, and {way}")
        return lines
