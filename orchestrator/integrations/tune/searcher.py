"""`auto` as a searcher of Ray Tune's."""

import secrets
from dataclasses import asdict, replace
from typing import Any

from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
from ray.tune.search import Searcher

from orchestrator.engine.queue import completed
from orchestrator.engine.ranking import Ranking
from orchestrator.errors import SpaceExhausted, UserError, one_of, whole
from orchestrator.integrations.tune import checkpoint
from orchestrator.integrations.tune.records import Record, as_trials
from orchestrator.integrations.tune.space import Config, TuneSpace, has_ranges
from orchestrator.optimizers import Auto
from orchestrator.optimizers.history import History
from orchestrator.optimizers.suggest import State, suggest
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import plain
from orchestrator.trial import Status


class AddboSearch(Searcher):
    """`tune.TuneConfig(search_alg=AddboSearch(), metric="loss", mode="min")`.

    With lists of metrics and modes, it searches for their front. It leaves `set_max_concurrency`
    to Tune's limiter.
    """

    def __init__(
        self,
        space: Config | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        points_to_evaluate: list[Config] | None = None,
        seed: int | None = 0,
    ) -> None:
        super().__init__()
        self._metric: Any = metric
        self._mode: Any = mode
        if metric and mode:
            self._goal()  # which refuses what it cannot take
        self._config = space or {}
        self._supplied: list[str] = []  # the keys of param_space, whose constants Tune adds itself
        self._queue = list(points_to_evaluate or ())
        if not all(isinstance(point, dict) for point in self._queue):
            raise UserError("points_to_evaluate must be a list of dicts")
        self._seed = secrets.randbits(31) if seed is None else whole("seed", seed, 0)
        self._evaluated: list[dict[str, Any]] = []  # results from elsewhere, which await the space
        self._trials: list[Record] = []
        self._ids: dict[str, int] = {}  # Tune's, and ours
        self._state: State | None = None

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        """`spec` has the budget and the rules for stopping, which Tune itself keeps to."""
        same_metric = not (metric and self._metric) or metric == self._metric
        if same_metric and mode and isinstance(self._mode, str) and mode != self._mode:
            raise UserError(f"mode is {self._mode!r} in AddboSearch, but {mode!r} in TuneConfig")
        if self._config and has_ranges(config or {}):
            return False
        self._config = self._config or config or {}
        self._supplied = list(config or {})
        self._metric, self._mode = self._metric or metric, self._mode or mode

        tune_space = TuneSpace(self._config)  # what cannot be taken is refused before any trial
        problem = Problem(tune_space.space, self._goal())
        for point in self._queue:
            problem.space.completed(tune_space.wanted(point), {})
        return True

    def suggest(self, trial_id: str) -> Any:
        tune_space, goal = TuneSpace(self._config), self._goal()
        self._trials += [_evaluated(tune_space, goal, **point) for point in self._evaluated]
        self._evaluated = []
        queued = tune_space.wanted(self._queue.pop(0)) if self._queue else None
        space = tune_space.space
        problem = Problem(space, goal, earlier=(space,))  # results from elsewhere may lie outside
        history = History(problem, as_trials(self._trials))
        if queued is not None:
            params = completed(Ranking(history), queued)
        else:
            try:
                proposal = suggest(history, self._state, optimizer=Auto(), seed=self._seed)
            except SpaceExhausted:
                return Searcher.FINISHED
            params, self._state = proposal.params, proposal.state
        self._ids[trial_id] = len(self._trials)
        self._trials.append(Record(params))
        return tune_space.config_of(params, without=self._supplied)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        place, goal = self._place(trial_id, result), self._goal()
        if place is None:
            return
        record = self._trials[place].after_report(result, goal)
        if record.status != Status.PENDING:
            # It runs again after a restore. Tune's limiter will hide its end from us,
            # so each report counts as the last until another comes.
            record = record.finished(goal, cut_short=True)
        self._trials[place] = record

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        place, goal = self._place(trial_id, result), self._goal()
        if place is None:
            return
        record = self._trials[place]
        if error:
            record = replace(record, status="failed")
        elif not result:  # a scheduler has dropped it while it was paused
            record = record.finished(goal, cut_short=True)
        else:  # Tune withholds the result at which it stops a trial, until now
            withheld = result.get(TRAINING_ITERATION) != record.iteration
            record = record.after_report(result, goal).finished(goal, cut_short=withheld)
        self._trials[place] = record

    def add_evaluated_point(
        self,
        parameters: Config,
        value: float | list[float],
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        status = "failed" if error else "stopped" if pruned else "done"
        reports = [] if intermediate_values is None else list(intermediate_values)
        point: dict[str, Any] = {
            "config": parameters,
            "value": value,
            "status": status,
            "reports": reports,
        }
        if self._config and self._mode:
            self._trials.append(_evaluated(TuneSpace(self._config), self._goal(), **point))
        else:
            self._evaluated.append(point)

    def get_state(self) -> dict[str, Any]:
        return vars(self) | {
            "_format": checkpoint.FORMAT,
            "_queue": list(self._queue),
            "_evaluated": list(self._evaluated),
            "_trials": list(map(asdict, self._trials)),
            "_ids": dict(self._ids),
            "_state": self._state and asdict(self._state),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        state = checkpoint.migrated(state)
        vars(self).update(state)
        self._queue = list(state["_queue"])
        self._evaluated = list(state["_evaluated"])
        self._trials = [Record(**fields) for fields in state["_trials"]]
        self._ids = dict(state["_ids"])
        self._state = state["_state"] and State(**state["_state"])

    __getstate__, __setstate__ = get_state, set_state  # Tune also pickles the searcher itself

    def save(self, checkpoint_path: str) -> None:
        checkpoint.write(checkpoint_path, self.get_state())

    def restore(self, checkpoint_path: str) -> None:
        self.set_state(checkpoint.read(checkpoint_path))

    def _goal(self) -> Goal:
        if not self._mode:
            raise UserError(
                "AddboSearch needs a metric and a mode. Give them to it, or to TuneConfig: "
                "Tune passes those on only if there is a param_space"
            )
        metrics, modes = _listed(self._metric or DEFAULT_METRIC), _listed(self._mode)
        if len(metrics) != len(modes):
            raise UserError(f"each metric needs one mode, but {metrics} has {modes}")
        objectives = {}
        for metric, mode in zip(metrics, modes, strict=True):
            if one_of("mode", mode, ["min", "max", "obs"]) != "obs":  # which is only observed
                objectives[metric] = f"{mode}imize"
        return Goal.of(objectives=objectives)

    def _place(self, trial_id: str, result: dict[str, Any] | None) -> int | None:
        """A trial that a restore restarts has a new id, so it is known only by its config."""
        if trial_id in self._ids or not result:
            return self._ids.get(trial_id)
        tune_space = TuneSpace(self._config)
        places = [
            place
            for place, record in enumerate(self._trials)
            if tune_space.could_have_given(record.params, result)
        ]
        places = [
            place for place in places if self._trials[place].status == Status.FAILED
        ] or places
        settings = [self._trials[place].params for place in places]
        if not settings or any(params != settings[0] for params in settings):
            return None  # better no result than another trial's
        self._ids[trial_id] = places[0]
        self._trials[places[0]] = Record(settings[0], "failed")
        return places[0]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _evaluated(
    tune_space: TuneSpace, goal: Goal, config: Config, value: Any, status: str, reports: list[float]
) -> Record:
    params = tune_space.params_of(config, "add_evaluated_point")
    missing = [name for name in tune_space.space.names if name not in params]
    if missing:
        raise UserError(f"add_evaluated_point: {missing[0]} has no value")
    record = Record({name: plain(entry) for name, entry in params.items()}, status)
    for iteration, report in enumerate(reports, 1):
        result = {goal.objectives[0].name: report, TRAINING_ITERATION: iteration}
        record = record.after_report(result, goal)
    if status != Status.DONE:
        return record
    values = _listed(plain(value))
    if len(values) != len(goal.outcomes):
        raise UserError(f"add_evaluated_point: needs a value for each of {list(goal.outcomes)}")
    result = dict(zip(goal.outcomes, values, strict=True))
    return record.after_report(result, goal).finished(goal, cut_short=False)
