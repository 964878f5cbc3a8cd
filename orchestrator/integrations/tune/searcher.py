"""`auto` as a searcher of Ray Tune's."""

import secrets
from dataclasses import asdict, replace
from typing import Any

from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
from ray.tune.search import Searcher

from orchestrator.engine.queue import completed
from orchestrator.engine.ranking import Ranking
from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import whole
from orchestrator.integrations import tutor
from orchestrator.integrations.tune import checkpoint
from orchestrator.integrations.tune.evaluated import EvaluatedPoint, listed
from orchestrator.integrations.tune.records import Record, as_trials
from orchestrator.integrations.tune.space import Config, TuneSpace, has_ranges
from orchestrator.launch.sources import announce
from orchestrator.optimizers import Auto
from orchestrator.optimizers.history import History
from orchestrator.optimizers.lessons import Lesson
from orchestrator.optimizers.suggest import State, suggest
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.related import RelatedStudy
from orchestrator.space.beliefs import beliefs_by_name
from orchestrator.trial import Status


class AddboSearch(Searcher):
    """`tune.TuneConfig(search_alg=AddboSearch(), metric="loss", mode="min")`.

    With lists of metrics and modes, it searches for their front. It leaves `set_max_concurrency`
    to Tune's limiter. `related` takes what a `Study`'s does, and reads it at once.
    """

    def __init__(
        self,
        space: Config | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        points_to_evaluate: list[Config] | None = None,
        seed: int | None = 0,
        likely: dict[str, Any] | None = None,
        related: Any = None,
    ) -> None:
        super().__init__()
        self._metric: Any = metric
        self._mode: Any = mode
        if metric and mode:
            self._goal()  # which refuses what it cannot take
        self._config = space or {}
        self._beliefs = beliefs_by_name(likely)
        self._supplied: list[str] = []  # the keys of param_space, whose constants Tune adds itself
        self._queue = list(points_to_evaluate or ())
        if not all(isinstance(point, dict) for point in self._queue):
            raise UserError("points_to_evaluate must be a list of dicts")
        self._seed = secrets.randbits(31) if seed is None else whole("seed", seed, 0)
        self._evaluated: list[EvaluatedPoint] = []  # those that wait for the space
        self._trials: list[Record] = []
        self._ids: dict[str, int] = {}  # from Tune's id of a trial to its place in `_trials`
        self._state: State | None = None
        self._sources = tutor.fetch(related)  # these too wait for the space
        self._related: list[RelatedStudy] = []
        self._lessons: tuple[Lesson, ...] | None = None  # learned again after a restore
        if self._config and metric and mode:
            self._match_sources()

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        """`spec` has the budget and the rules for stopping, which Tune itself keeps to."""
        self._check_same_mode(metric, mode)
        config = config or {}
        if self._config and has_ranges(config):
            return False  # on which Tune tells the user that there are two spaces
        self._config = self._config or config
        self._supplied = list(config)
        self._metric = self._metric or metric
        self._mode = self._mode or mode

        # What cannot be taken is refused before any trial.
        tune_space = TuneSpace(self._config, self._beliefs)
        problem = Problem(tune_space.space, self._goal())
        for point in self._queue:
            problem.space.completed(tune_space.wanted(point), {})
        self._match_sources()
        return True

    def suggest(self, trial_id: str) -> Any:
        tune_space = TuneSpace(self._config, self._beliefs)
        goal = self._goal()
        self._trials += [point.as_record(tune_space, goal) for point in self._evaluated]
        self._evaluated = []
        queued = tune_space.wanted(self._queue.pop(0)) if self._queue else None
        space = tune_space.space
        problem = Problem(space, goal, earlier=(space,))  # results from elsewhere may lie outside
        history = History(problem, as_trials(self._trials))
        if queued is not None:
            params = completed(Ranking(history), queued)
        else:
            history.lessons = self._lessons_for(problem)
            try:
                proposal = suggest(history, self._state, optimizer=Auto(), seed=self._seed)
            except SpaceExhausted:
                return Searcher.FINISHED
            params = proposal.params
            self._state = proposal.state
        self._ids[trial_id] = len(self._trials)
        self._trials.append(Record(params))
        return tune_space.config_of(params, without=self._supplied)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        place = self._place(trial_id, result)
        goal = self._goal()
        if place is None:
            return
        record = self._trials[place].after_report(result, goal)
        if record.status != Status.PENDING:
            # It runs again after a restore. Tune's limiter will hide its end from us,
            # so each report counts as the last until another comes.
            record = record.finished(goal, cut_short=True)
        self._trials[place] = record

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        place = self._place(trial_id, result)
        goal = self._goal()
        if place is None:
            return
        record = self._trials[place]
        if error:
            record = replace(record, status=Status.FAILED)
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
        if error:
            status = Status.FAILED
        elif pruned:
            status = Status.STOPPED
        else:
            status = Status.DONE
        reports = [] if intermediate_values is None else list(intermediate_values)
        point = EvaluatedPoint(config=parameters, value=value, status=status, reports=reports)
        if self._config and self._mode:
            self._trials.append(point.as_record(TuneSpace(self._config), self._goal()))
        else:
            self._evaluated.append(point)

    def get_state(self) -> dict[str, Any]:
        return vars(self) | {
            "_format": checkpoint.FORMAT,
            "_queue": list(self._queue),
            "_evaluated": [point.saved() for point in self._evaluated],
            "_trials": [record.saved() for record in self._trials],
            "_ids": dict(self._ids),
            "_state": asdict(self._state) if self._state else None,
            "_related": [study.as_json() for study in self._related],
            "_lessons": None,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        state = checkpoint.migrated(state)
        sources = vars(self).get("_sources", [])
        related = vars(self).get("_related", [])
        vars(self).update(state)
        self._restore_related(state, sources, related)
        self._queue = list(state["_queue"])
        self._evaluated = [EvaluatedPoint.from_saved(point) for point in state["_evaluated"]]
        self._trials = [Record.from_saved(record) for record in state["_trials"]]
        self._ids = dict(state["_ids"])
        self._state = State(**state["_state"]) if state["_state"] else None

    # Tune also pickles the searcher itself.
    __getstate__ = get_state
    __setstate__ = set_state

    def save(self, checkpoint_path: str) -> None:
        checkpoint.write(checkpoint_path, self.get_state())

    def restore(self, checkpoint_path: str) -> None:
        """Beliefs that this searcher was given take the place of the saved ones."""
        given = self._beliefs
        self.set_state(checkpoint.read(checkpoint_path))
        self._beliefs = given or self._beliefs

    def _match_sources(self) -> None:
        if not self._sources:
            return
        space = TuneSpace(self._config).as_written
        held = {study.name for study in self._related}
        for study in tutor.matched(self._sources, Problem(space, self._goal())):
            if study.name not in held:
                held.add(study.name)
                announce(study)
                self._related.append(tutor.numbered(study, space))
        self._sources = []
        self._lessons = None

    def _lessons_for(self, problem: Problem) -> tuple[Lesson, ...]:
        self._match_sources()
        if self._lessons is None:
            self._lessons = tutor.lessons_of(self._related, problem, self._seed)
        return self._lessons

    def _restore_related(
        self, state: dict[str, Any], sources: tutor.Saved, related: list[RelatedStudy]
    ) -> None:
        """A saved source stays as it was read. Any other that this searcher was given is added."""
        saved = [RelatedStudy(**study) for study in state.get("_related", ())]
        names = {study.name for study in saved}
        self._related = saved + [study for study in related if study.name not in names]
        self._sources = state.get("_sources", []) + sources
        self._lessons = None

    def _check_same_mode(self, metric: Any, mode: Any) -> None:
        """Refuses a TuneConfig that wants our metric to go the other way."""
        if metric and self._metric and metric != self._metric:
            return
        if mode and isinstance(self._mode, str) and mode != self._mode:
            raise UserError(f"mode is {self._mode!r} in AddboSearch, but {mode!r} in TuneConfig")

    def _goal(self) -> Goal:
        if not self._mode:
            raise UserError(
                "AddboSearch needs a metric and a mode. Give them to it, or to TuneConfig: "
                "Tune passes those on only if there is a param_space"
            )
        metrics = listed(self._metric or DEFAULT_METRIC)
        modes = listed(self._mode)
        if len(metrics) != len(modes):
            raise UserError(f"each metric needs one mode, but {metrics} has {modes}")
        objectives = {}
        for metric, mode in zip(metrics, modes, strict=True):
            if one_of("mode", mode, ["min", "max", "obs"]) != "obs":  # which is only observed
                objectives[metric] = f"{mode}imize"
        return Goal.of(objectives=objectives)

    def _place(self, trial_id: str, result: dict[str, Any] | None) -> int | None:
        """The trial's place in `_trials`, or None if it cannot be told which one it is."""
        if trial_id in self._ids or not result:
            return self._ids.get(trial_id)
        place = self._restarted(result)
        if place is not None:  # it starts anew, and counts as failed until it reports
            self._ids[trial_id] = place
            self._trials[place] = Record(self._trials[place].params, Status.FAILED)
        return place

    def _restarted(self, result: dict[str, Any]) -> int | None:
        """A trial that a restore restarts has a new id, so it is known only by its config."""
        tune_space = TuneSpace(self._config)
        fitting = [
            place
            for place, record in enumerate(self._trials)
            if tune_space.could_have_given(record.params, result)
        ]
        failed = [place for place in fitting if self._trials[place].status == Status.FAILED]
        places = failed or fitting
        if not places:
            return None
        params = self._trials[places[0]].params
        if any(self._trials[place].params != params for place in places):
            return None  # better no result than another trial's
        return places[0]
