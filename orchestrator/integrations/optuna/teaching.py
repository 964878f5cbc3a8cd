"""What related studies teach about a space that its program shows bit by bit."""

import json
from dataclasses import replace

from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState

from orchestrator.integrations import tutor
from orchestrator.integrations.optuna.layout import Layout
from orchestrator.integrations.optuna.ranges import Distribution, as_parameter
from orchestrator.integrations.optuna.survey import Survey
from orchestrator.launch.sources import announce
from orchestrator.optimizers.lessons import Lesson
from orchestrator.problem import Problem
from orchestrator.problem.related import RelatedStudy
from orchestrator.space.parameters import Parameter
from orchestrator.space.space import Params, Space

_REMEMBERED = 16  # spaces, since fixed values and branches make a study go back and forth


class Teaching:
    """It matches its sources again when a parameter appears, and learns again for a new space."""

    def __init__(self, sources: tutor.Saved, seed: int) -> None:
        self._sources = sources
        self._seed = seed
        self._matched_to: str | None = None
        self._studies: list[RelatedStudy] = []
        self._lessons: dict[str, tuple[Lesson, ...]] = {}

    def lessons(self, survey: Survey, layout: Layout, problem: Problem) -> tuple[Lesson, ...]:
        self._match(survey)
        key = json.dumps([problem.space.spec(), problem.goal.spec(), layout.branch])
        if key not in self._lessons:
            studies = [_by_axis(study, layout) for study in self._studies]
            studies = [study for study in studies if any(study.results)]
            self._lessons[key] = tutor.lessons_of(studies, problem, self._seed)
        self._lessons[key] = self._lessons.pop(key)  # so that the longest unused comes first
        if len(self._lessons) > _REMEMBERED:
            del self._lessons[next(iter(self._lessons))]
        return self._lessons[key]

    def _match(self, survey: Survey) -> None:
        """Until a trial is complete, the program may have more parameters to show."""
        strict = any(trial.state == TrialState.COMPLETE for trial in survey.others)
        parameters = {name: _as_written(asked) for name, asked in survey.known.items()}
        options = {name: getattr(kind, "options", None) for name, kind in parameters.items()}
        key = json.dumps([options, survey.goal.spec(), strict], sort_keys=True)
        if key == self._matched_to:
            return
        space = Space(parameters)
        studies = tutor.matched(self._sources, Problem(space, survey.goal), strict=strict)
        announced = {study.name: study.account for study in self._studies}
        for study in studies:
            if study.account != announced.get(study.name):
                announce(study)
        self._studies = [tutor.numbered(study, space) for study in studies]
        self._matched_to = key
        self._lessons = {}


def _as_written(distribution: Distribution) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        return tutor.as_choice(distribution.choices)
    return as_parameter(distribution)


def _by_axis(study: RelatedStudy, layout: Layout) -> RelatedStudy:
    """Its trials from the layout's branch, if it has one, by the layout's axes."""
    rows = [
        place
        for place, params in enumerate(study.params)
        if all(params.get(name, value) == value for name, value in layout.branch.items())
    ]
    infeasible = set(study.infeasible)
    return replace(
        study,
        infeasible=[place for place, row in enumerate(rows) if row in infeasible],
        params=[_on_axes(study.params[row], layout) for row in rows],
        results=[study.results[row] for row in rows],
    )


def _on_axes(params: Params, layout: Layout) -> Params:
    """A source does not say where in a moving range its value lay."""
    on_axes = {}
    for key, axis in layout.axes.items():
        is_on = axis.parent not in params or axis.is_on(params)
        if is_on and axis.name in params and not axis.moves:
            on_axes[key] = params[axis.name]
    return on_axes
